package schema

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/dlclark/regexp2/v2"
)

// The problem: an MCP server's patterns are written for the regular expressions of its own language, and nothing says
// which that is. Python's \w covers "ë", JavaScript's \s covers a no-break space, and Java has \p{Alnum}. The host must
// not refuse a value that the server means to accept, and the server checks its own arguments anyway.
//
// So a pattern is read in each dialect that can compile it, and a value is first validated with patterns that match if
// any dialect does. A match can also count against a value, as under "not" or "oneOf". A value that fails is therefore
// tried once more, with patterns that match only if every dialect does.

// A reading says how a schema's patterns are matched.
type reading uint8

const (
	oneDialect reading = iota // Each pattern has the one engine that patterns.compile picks.
	anyDialect
	everyDialect
)

// A polyglot is a pattern that is read in several dialects.
type polyglot struct {
	expr    string
	reading reading
	// linear is the pattern for Go's engine, or nil if Go rejects it.
	linear *linear
	// portable is true if all dialects agree with Go on text of printable ASCII. Such text then takes linear time.
	portable bool
	others   func() dialects
}

// dialects holds a pattern as the backtracking engine compiles it for each language.
type dialects struct {
	byCharacter []backtracking
	// byUnit is JavaScript without the "u" flag, which takes a character beyond U+FFFF for two. It may be nil.
	byUnit *regexp2.Regexp
	// unknown is true if the pattern has a meaning in some language that the engine cannot reproduce.
	unknown bool
}

// unportable matches the syntax that Go accepts and reads differently from another dialect, even on ASCII.
var unportable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{,|\\[pPQAz]|&&|\[\^?\]|\[[^\]]*\[|\(\?[a-zA-Z]`) })

// newPolyglot returns nil if no dialect can compile expr. linear is nil if Go cannot.
func newPolyglot(expr string, r reading, linear *linear) *polyglot {
	p := &polyglot{expr: expr, reading: r, linear: linear, others: sync.OnceValue(func() dialects { return compileDialects(expr) })}
	if linear != nil {
		p.portable = !unportable().MatchString(expr)
	} else if d := p.others(); d.byCharacter == nil && d.byUnit == nil && !d.unknown {
		return nil
	}
	return p
}

func (p *polyglot) String() string { return p.expr }

// matchLinear returns the answer of Go's engine, and whether no other dialect needs to be asked.
func (p *polyglot) matchLinear(s string) (matches, final bool) {
	if p.linear == nil {
		return false, false
	}
	matches = p.linear.MatchString(s)
	return matches, matches == (p.reading == anyDialect) || p.portable && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

// MatchString stops at the first dialect whose answer settles the matter.
func (p *polyglot) MatchString(s string) bool {
	if matches, final := p.matchLinear(s); final {
		return matches
	}
	settles := p.reading == anyDialect
	d := p.others()
	if d.unknown {
		return settles
	}
	for _, re := range d.byCharacter {
		if re.MatchString(s) == settles {
			return settles
		}
	}
	if d.byUnit == nil {
		return !settles
	}
	var units []rune
	for _, unit := range utf16.Encode([]rune(s)) {
		units = append(units, rune(unit))
	}
	matches, err := d.byUnit.MatchRunes(units)
	if err != nil {
		panic(slowPattern(p))
	}
	return matches
}

func compileDialects(expr string) (d dialects) {
	compile := func(expr string, options regexp2.RegexOptions) *regexp2.Regexp {
		re, err := regexp2.Compile(expr, options)
		if err != nil {
			return nil
		}
		re.MatchTimeout = patternTimeout
		return re
	}
	python, java := translatePython(expr), translateJava(expr)
	for _, t := range []struct {
		translation
		options regexp2.RegexOptions
	}{
		{python, regexp2.None},
		{java, regexp2.None},
		{java, regexp2.RE2}, // This option keeps \w and \d to ASCII, as Java does by default.
		{translation{expr: expr}, regexp2.ECMAScript | regexp2.Unicode},
	} {
		switch re := compile(t.expr, t.options); {
		case re == nil:
		case t.approximate:
			d.unknown = true
		default:
			d.byCharacter = append(d.byCharacter, backtracking{re})
		}
	}
	// Without the "u" flag JavaScript reads an unknown escape as its letter, which the pattern's author did not mean.
	if !strings.Contains(expr, `\p{`) && !strings.Contains(expr, `\P{`) {
		d.byUnit = compile(expr, regexp2.ECMAScript)
	}
	return d
}
