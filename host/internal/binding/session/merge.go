package session

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object whose members keep their order, which a script can observe.
type object struct {
	names  []string
	values map[string]jsontext.Value
}

func parseObject(data []byte) (object, error) {
	o := object{values: map[string]jsontext.Value{}}
	dec := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowInvalidUTF8(true)) // a script's string may hold half a pair
	if _, err := dec.ReadToken(); err != nil {
		return o, err
	}
	for dec.PeekKind() != '}' {
		quoted, err := dec.ReadValue()
		if err != nil {
			return o, err
		}
		name := string(quoted)
		value, err := dec.ReadValue()
		if err != nil {
			return o, err
		}
		o.names, o.values[name] = append(o.names, name), value.Clone()
	}
	return o, nil
}

// merge returns stored with the changes that a script made from base to wanted, member by member. Where
// another script has changed the same member since base, stored stands, and the member's quoted name is
// among the conflicts. That holds for equal values too: two scripts that each added 1 have lost a count.
func merge(base, wanted, stored []byte) (merged []byte, conflicts []string, err error) {
	var objects [3]object
	for i, data := range [][]byte{base, wanted, stored} {
		if objects[i], err = parseObject(data); err != nil {
			return nil, nil, err
		}
	}
	was, mine, theirs := objects[0], objects[1], objects[2]
	added := slices.DeleteFunc(mine.names, func(name string) bool { return theirs.values[name] != nil })

	var members [][]byte
	for _, name := range slices.Concat(theirs.names, added) {
		value := theirs.values[name]
		switch {
		case bytes.Equal(mine.values[name], was.values[name]):
		case bytes.Equal(value, was.values[name]):
			value = mine.values[name]
		default:
			conflicts = append(conflicts, name)
		}
		if value != nil {
			members = append(members, slices.Concat([]byte(name+":"), value))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), conflicts, nil
}
