package charset

import (
	"io"
	"strings"
	"testing"
)

func encodingOf(t *testing.T, name, data string) Encoding {
	t.Helper()
	named, err := Named(name)
	if err != nil {
		t.Fatal(err)
	}
	return named.For([]byte(data))
}

func TestAFileComesBackAsItWas(t *testing.T) {
	for _, tc := range []struct{ name, data, is, text string }{
		{"", "é\n", "utf-8", "é\n"},
		{"UTF8", Mark + Mark + "é", "utf-8", Mark + "é"},
		{"latin1", "\xe9\x80", "windows-1252", "é€"},
		{"latin1", "\xff\xfe\xe9\x00\xfd\xff", "utf-16le", "é\uFFFD"},
		{"", "\xfe\xff\xd8\x3d\xde\x00", "utf-16be", "😀"},
		{"", "\xff\xfe", "utf-16le", ""},
		{"utf-16be", "\x00a", "utf-16be", "a"},
		{"sjis", "\x95\x5c\\", "shift_jis", `表\`},
	} {
		e := encodingOf(t, tc.name, tc.data)
		text, err := e.DecodeExactly([]byte(tc.data))
		streamed, _ := io.ReadAll(e.NewReader(strings.NewReader(tc.data)))
		again, _ := e.Encode(text)
		if err != nil || e.String() != tc.is || string(text) != tc.text || string(streamed) != tc.text || string(again) != tc.data {
			t.Errorf("%q is %s: %q, streamed %q, written %q, %v; want %s: %q", tc.data, e, text, streamed, again, err, tc.is, tc.text)
		}
	}
}

func TestBytesThatAreNotValidAreFound(t *testing.T) {
	for _, tc := range []struct{ name, data, want string }{
		{"", "a\ncaf\xe9\n", "line 2 is not utf-8"},
		{"", Mark + "\n\n\xff", "line 3 is not utf-8"},
		{"", "\xff\xfe\n\x00\x00\xd8a\x00", "line 2 is not utf-16le"},
		{"", "\xff\xfea\x00b", "line 1 is not utf-16le"},
		{"shift_jis", "a\n\x95", "line 2 is not shift_jis"},
	} {
		e := encodingOf(t, tc.name, tc.data)
		_, err := e.DecodeExactly([]byte(tc.data))
		if err == nil || err.Error() != tc.want || !e.Doubtful(e.Decode([]byte(tc.data))) {
			t.Errorf("%q: got %v, want doubt and %q", tc.data, err, tc.want)
		}
	}
}

func TestWhatCannotBeDoneIsNamed(t *testing.T) {
	_, err := encodingOf(t, "latin1", "").Encode([]byte("é表"))
	if err == nil || !strings.Contains(err.Error(), "'表' (U+8868)") {
		t.Errorf("got %v, want the character", err)
	}
	for _, name := range []string{"klingon", "iso-2022-kr"} {
		if _, err := Named(name); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
