package needle

import (
	"regexp"
	"testing"
)

func FuzzNeedleMissesNoMatch(f *testing.F) {
	for _, seed := range [][2]string{
		{"(?i)TASK \\d", "ta\u017f\u212a 1"}, {"a|bc", "a"}, {"x(yz)?é", "xé"}, {"(?i)É", "é"}, {"\ufffd", "\xff"},
		{"AB|(?i:cd)", "AB"}, {"ab|c*", ""}, {"(ab|cd)+e", "cde"}, {"[Aa]|É", "É"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if re, err := regexp.Compile(pattern); err == nil && re.MatchString(text) && !Of(pattern).MayBeIn([]byte(text)) {
			t.Errorf("%q matches %q, but its needles rule that out", pattern, text)
		}
	})
}

func TestUsualPatternsRuleOutOtherText(t *testing.T) {
	for _, pattern := range []string{"needle", `(?i)^func \w+`, "TODO|FIXME", `\b(get|put)\(`} {
		if Of(pattern).MayBeIn([]byte("only hay")) {
			t.Errorf("%q rules out nothing", pattern)
		}
	}
}
