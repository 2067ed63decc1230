package schema

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// patternTimeout bounds one backtracking match, and their sum for one value.
const patternTimeout = 500 * time.Millisecond

// compilePattern prefers Go's engine, which takes linear time. Only what that
// rejects, such as JavaScript's lookaheads, goes to one that backtracks.
func compilePattern(expr string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(expr); err == nil {
		return re, nil
	}
	re, err := regexp2.Compile(expr, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		// Without the "u" flag, JavaScript allows needless escapes such as \_.
		if re, err = regexp2.Compile(expr, regexp2.ECMAScript); err != nil {
			return nil, err
		}
	}
	re.MatchTimeout = patternTimeout
	return backtracking{re}, nil
}

type backtracking struct{ re *regexp2.Regexp }

func (b backtracking) String() string { return b.re.String() }

// MatchString panics with a refusal if it runs out of time. The interface has
// no error, and "no match" would let the value pass a "not".
func (b backtracking) MatchString(s string) bool {
	ok, err := b.re.MatchString(s)
	if err != nil {
		panic(slowPattern(b))
	}
	return ok
}

// A refusal is an error that travels as a panic, as far as contain.
type refusal struct{ error }

func slowPattern(b backtracking) refusal {
	return refusal{fmt.Errorf("the pattern %s takes too long to match; send shorter text", quote(b.String()))}
}

// contain, deferred, turns a panic into an error: a refusal, or a fault in the
// validator, which an untrusted schema must not be able to end the host with.
func contain(err *error) {
	switch r := recover().(type) {
	case nil:
	case refusal:
		*err = r.error
	default:
		*err = fmt.Errorf("the schema validator failed: %s", safe(fmt.Sprint(r)))
	}
}
