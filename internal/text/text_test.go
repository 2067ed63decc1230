package text

import "testing"

func TestCut(t *testing.T) {
	for limit, want := range map[int]string{-1: "", 0: "", 1: "a", 2: "a", 3: "aé", 6: "aé", 7: "aé😀", 99: "aé😀"} {
		if got := Cut("aé😀", limit); got != want {
			t.Errorf("Cut to %d bytes = %q, want %q", limit, got, want)
		}
	}
}

func TestEscape(t *testing.T) {
	const in = "é\x1b[2J\r\n\tx\r\u009b\u202e\xff"
	if got, want := Line(in), `é\x1b[2J\r\n\tx\r\u009b\u202e`+"\ufffd"; got != want {
		t.Errorf("Line = %q, want %q", got, want)
	}
	if got, want := Block(in), `é\x1b[2J`+"\n\t"+`x\r\u009b\u202e`+"\ufffd"; got != want {
		t.Errorf("Block = %q, want %q", got, want)
	}
}

func TestShellWord(t *testing.T) {
	for in, want := range map[string]string{"./café": "./café", "": "''", "a b;$(x)": "'a b;$(x)'", "it's": `'it'\''s'`} {
		if got := ShellWord(in); got != want {
			t.Errorf("ShellWord(%q) = %s, want %s", in, got, want)
		}
	}
}
