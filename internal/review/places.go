package review

import (
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// A Place is a point at which two JSON documents differ, for a message that has no room for a whole review.
type Place struct {
	At            jsontext.Pointer
	Before, After Brief
}

// A Brief stands for a JSON value in a short message. Nothing in it is escaped.
type Brief struct {
	// Text is a string's content, a literal, or one of "nothing", "an object" and "an array".
	Text     string
	IsString bool
}

// Places yields the innermost places at which two canonical JSON documents differ. An empty document is absent.
func Places(before, after []byte) iter.Seq[Place] {
	return func(yield func(Place) bool) {
		if c := compare(decode(before), decode(after)); c.differs {
			c.yieldPlaces("", yield)
		}
	}
}

func (c change) yieldPlaces(at jsontext.Pointer, yield func(Place) bool) bool {
	if c.parts == nil {
		return yield(Place{at, brief(c.before), brief(c.after)})
	}
	for _, part := range c.parts {
		if !part.yieldPlaces(at.AppendToken(part.key.name), yield) {
			return false
		}
	}
	return true
}

func brief(v value) Brief {
	switch v := v.(type) {
	case str:
		return Brief{Text: string(v), IsString: true}
	case literal:
		return Brief{Text: string(v)}
	case object:
		return Brief{Text: "an object"}
	case array:
		return Brief{Text: "an array"}
	}
	return Brief{Text: "nothing"}
}
