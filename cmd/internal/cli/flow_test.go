package cli

import (
	"strings"
	"testing"
)

func FuzzFlowPrintsWhatBlockDoes(f *testing.F) {
	for _, s := range []string{"", "a\r\nb\r", "é\u202e世\xe4", " ::error::x\n\u00a0::y\na::b\n:", "###[a] ##vso[b] ##v", "\x1b[2J\n\n"} {
		for size := range uint8(4) {
			f.Add(s, size)
		}
	}
	f.Fuzz(func(t *testing.T, s string, size uint8) {
		var got, want strings.Builder
		NewStream(&want).Block(s)
		flow := NewStream(&got).Flow()
		for rest := s; rest != ""; {
			n := min(int(size)+1, len(rest))
			flow.Print(rest[:n])
			rest = rest[n:]
		}
		flow.End()
		if got.String() != want.String() {
			t.Errorf("%q in pieces of %d: got %q, want %q", s, size+1, &got, &want)
		}
	})
}

func TestFlowDoesNotWaitForALineBreak(t *testing.T) {
	var got strings.Builder
	NewStream(&got).Flow().Print("note:")
	if got.String() != "note:" {
		t.Errorf("got %q", &got)
	}
}
