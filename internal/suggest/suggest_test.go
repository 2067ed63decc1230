package suggest

import (
	"strings"
	"testing"
)

func TestClosest(t *testing.T) {
	among := []string{"grants", "source", "config", "id", "hooks", "tools", "readOnly", "größe"}
	for word, want := range map[string]string{
		"grant": "grants", "sorce": "source", "CONFIG": "config", "read_only": "readOnly",
		"hokos": "hooks", "größ": "größe", "tools": "tools",
		"hools":  "hooks", // a tie goes to the first in the alphabet
		"banana": "", "x": "", "": "", strings.Repeat("grants", 1000): "",
	} {
		if got, ok := Closest(word, among); got != want || ok != (want != "") {
			t.Errorf("Closest(%.20q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}

func TestHint(t *testing.T) {
	for word, want := range map[string]string{"grant": ` (did you mean "grants"?)`, "grants": "", "other": ""} {
		if got := Hint(word, []string{"grants"}); got != want {
			t.Errorf("Hint(%q) = %q, want %q", word, got, want)
		}
	}
}
