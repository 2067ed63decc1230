package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// patternTimeout bounds one backtracking match, and their sum for one value.
	patternTimeout = 500 * time.Millisecond
	maxPattern     = 16 << 10
	// maxSteps and maxClasses bound the memory of all of one schema's patterns. Go's engine writes counted
	// repeats out, at some 40 bytes a step, and its parser copies the table of each Unicode class.
	maxSteps   = 100_000
	maxClasses = 256
)

// patterns compiles the regular expressions of one schema. The zero value is ready to use.
type patterns struct {
	known          map[string]jsonschema.Regexp // known caches each pattern, because the validator asks for it twice.
	steps, classes int
	reading        reading
}

// compile prefers Go's regexp engine, which takes linear time. Only a pattern that Go rejects, such as one with
// a lookahead, goes to an engine that backtracks. A pattern's size never decides the engine, because the two
// read some patterns differently.
func (p *patterns) compile(expr string) (re jsonschema.Regexp, err error) {
	if re := p.known[expr]; re != nil {
		return re, nil
	}
	if len(expr) > maxPattern {
		panic(refusal{fmt.Errorf("a pattern is longer than the limit of %d KiB", maxPattern>>10)})
	}
	p.classes += strings.Count(expr, `\p`) + strings.Count(expr, `\P`)
	if p.classes > maxClasses {
		panic(refusal{fmt.Errorf("the patterns name more than the limit of %d Unicode classes", maxClasses)})
	}
	if parsed, rejected := syntax.Parse(expr, syntax.Perl); rejected != nil {
		re, err = compileBacktracking(expr)
	} else {
		p.steps += steps(parsed)
		if p.steps > maxSteps {
			panic(refusal{fmt.Errorf("the patterns repeat past the limit of %d steps; bound lengths with maxLength", maxSteps)})
		}
		re = newLinear(expr)
	}
	if p.reading != oneDialect {
		goPattern, _ := re.(*linear)
		if all := newPolyglot(expr, p.reading, goPattern); all != nil {
			re, err = all, nil
		}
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

// steps estimates the size of re once its counted repeats, such as a{100}, are written out. Go's parser has
// already bounded those counts.
func steps(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += steps(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

// A linear is a pattern for Go's regexp engine. It is compiled at its first use, so tools that nobody calls cost
// nothing.
type linear struct {
	expr     string
	compiled func() (*regexp.Regexp, error)
}

func newLinear(expr string) *linear {
	// The leading "()" turns off Go's one-pass matcher, which copies a character class for each repeat, and so
	// takes 3 MB for \pL{1,128}.
	return &linear{expr, sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile("()" + expr) })}
}

func (l *linear) String() string { return l.expr }

func (l *linear) MatchString(s string) bool {
	re, err := l.compiled()
	if err != nil {
		panic(refusal{fmt.Errorf("the pattern %s is too complex", quote(l.expr))})
	}
	return re.MatchString(s)
}

func compileBacktracking(expr string) (jsonschema.Regexp, error) {
	re, err := regexp2.Compile(expr, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		// Without the "u" flag, JavaScript allows needless escapes such as \_.
		re, err = regexp2.Compile(expr, regexp2.ECMAScript)
		if err != nil {
			return nil, err
		}
	}
	re.MatchTimeout = patternTimeout
	return backtracking{re}, nil
}

type backtracking struct{ re *regexp2.Regexp }

func (b backtracking) String() string { return b.re.String() }

// MatchString panics with a refusal if the match runs out of time. The validator's interface cannot return an
// error, and answering "no match" would let the value pass a schema's "not".
func (b backtracking) MatchString(s string) bool {
	ok, err := b.re.MatchString(s)
	if err != nil {
		panic(slowPattern(b))
	}
	return ok
}

// mayBacktrack reports whether matching s against pattern may take more than linear time.
func mayBacktrack(pattern jsonschema.Regexp, s string) bool {
	switch pattern := pattern.(type) {
	case *linear:
		return false
	case *polyglot:
		_, final := pattern.matchLinear(s)
		return !final
	}
	return true
}

// A refusal is an error that is raised as a panic, to get out of the validator or a deep walk. recoverAsError turns it
// back into an error.
type refusal struct{ error }

func slowPattern(pattern jsonschema.Regexp) refusal {
	return refusal{fmt.Errorf("the pattern %s takes too long to match; send shorter text", quote(pattern.String()))}
}

// recoverAsError must be deferred. It turns a refusal into its error. It does the same for any other panic in the
// validator, since an untrusted schema must not be able to end the host.
func recoverAsError(err *error) {
	switch r := recover().(type) {
	case nil:
	case refusal:
		*err = r.error
	default:
		*err = fmt.Errorf("the schema validator failed: %s", safe(fmt.Sprint(r)))
	}
}
