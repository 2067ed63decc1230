package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// patternTimeout bounds one backtracking match, and their sum for one value.
	patternTimeout = 500 * time.Millisecond
	maxPattern     = 16 << 10
	// maxUnrolled bounds what one schema's patterns unroll to in Go's engine, in units of some 40 bytes.
	maxUnrolled = 8 << 10
	maxClasses  = 16 // of Unicode, likewise
)

// patterns compiles those of one schema. The zero value is ready.
type patterns struct {
	known    map[string]jsonschema.Regexp // the validator asks for each one twice
	unrolled int
	classes  int
}

// compile prefers Go's engine, which takes linear time. What that rejects, such as JavaScript's
// lookaheads, or would need much memory for, such as a{999} over and over, goes to one that backtracks.
func (p *patterns) compile(expr string) (re jsonschema.Regexp, err error) {
	if len(expr) > maxPattern {
		panic(refusal{fmt.Errorf("a pattern is longer than the limit of %d KiB", maxPattern>>10)})
	}
	if re := p.known[expr]; re != nil {
		return re, nil
	}
	if p.classes += strings.Count(expr, `\p`) + strings.Count(expr, `\P`); p.classes > maxClasses {
		re, err = compileBacktracking(expr) // Go's parser copies the table of each
	} else if parsed, bad := syntax.Parse(expr, syntax.Perl); bad == nil && p.unrolled+unrolled(parsed) <= maxUnrolled {
		p.unrolled += unrolled(parsed)
		re, err = regexp.Compile(expr)
	} else {
		re, err = compileBacktracking(expr)
	}
	if err != nil {
		return nil, err
	}
	if p.known == nil {
		p.known = map[string]jsonschema.Regexp{}
	}
	p.known[expr] = re
	return re, nil
}

// unrolled estimates the size of re once its counted repeats are written out. The parser has bounded those.
func unrolled(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)
	for _, sub := range re.Sub {
		size += unrolled(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

func compileBacktracking(expr string) (jsonschema.Regexp, error) {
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
