package files

import (
	"regexp"
	"testing"
)

func FuzzNeedleMissesNoMatch(f *testing.F) {
	for _, seed := range [][2]string{{"(?i)TASK \\d", "ta\u017f\u212a 1"}, {"a|bc", "a"}, {"x(yz)?é", "xé"}, {"(?i)É", "é"}, {"\ufffd", "\xff"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if re, err := regexp.Compile(pattern); err == nil && re.MatchString(text) && !needleOf(pattern).mayBeIn([]byte(text)) {
			t.Errorf("%q matches %q, but its needle rules that out", pattern, text)
		}
	})
}
