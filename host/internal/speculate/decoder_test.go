package speculate

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

var decoderCases = []struct {
	arguments, code, language string
	reset, broken             bool
}{
	{arguments: `{"code":"return 1"}`, code: "return 1"},
	{arguments: " {\r\n\t\"reset\" : true , \"code\" : \"a\" } ", code: "a", reset: true},
	{arguments: `{"code":"a","reset":false}`, code: "a"},
	{arguments: `{"code":"\"\\\/\b\f\n\r\t\u00e9\u0000"}`, code: "\"\\/\b\f\n\r\té\x00"},
	{arguments: `{"code":"é€😀\ud83d\uDE00\ufffd` + "\uFFFD" + `"}`, code: "é€😀😀\uFFFD\uFFFD"},
	{arguments: `{"\u0063ode":"a"}`, code: "a"},
	{arguments: `{"x":{"code":"no","reset":true},"y":["code","}\""],"z":"code","code":"yes"}`, code: "yes"},
	{arguments: `{"code":["no"],"reset":[true]}`},
	{arguments: `{"code":"a\`, code: "a"},
	{arguments: `{"code":"a\u00e`, code: "a"},
	{arguments: `{"code":"a\ud83d`, code: "a"},
	{arguments: `{"code":"a\ud83d\ude0`, code: "a"},
	{arguments: "{\"code\":\"a\xf0\x9f\x98", code: "a"},
	{arguments: `{"code":"a\ud83d and more"}`, code: "a", broken: true},
	{arguments: `{"code":"a\ude00\ud83d"}`, code: "a", broken: true},
	{arguments: `{"code":"a\x"}`, code: "a", broken: true},
	{arguments: `{"code":"a\u+123"}`, code: "a", broken: true},
	{arguments: "{\"code\":\"a\xffb\"}", code: "a", broken: true},
	{arguments: "{\"code\":\"a\nb\"}", code: "a", broken: true},
	{arguments: `{"code":"a","code":"b"}`, code: "a", broken: true},
	{arguments: `{"code":"a"}{"code":"b"}`, code: "a", broken: true},
	{arguments: `"code"`, broken: true},
	{arguments: `{"language":"py","code":"a"}`, code: "a", language: "py"},
	{arguments: `{"code":"a","l\u0061nguage":"\u0070y"}`, code: "a", language: "py"},
	{arguments: `{"code":"a","language":"py`, code: "a"},
	{arguments: `{"x":{"language":"py"},"y":"language","language":["py"],"code":"a"}`, code: "a"},
	{arguments: `{"language":"py","code":"a","language":"js"}`, code: "a", language: "py", broken: true},
	{arguments: `{"code":"a"}{"language":"py"}`, code: "a", broken: true},
}

// decodeIn feeds pieces to a decoder, and checks after each that the code has only grown, by whole characters.
func decodeIn(t *testing.T, pieces ...string) *decoder {
	t.Helper()
	d := &decoder{}
	for _, piece := range pieces {
		before := bytes.Clone(d.code)
		d.write(piece)
		if !bytes.HasPrefix(d.code, before) || !utf8.Valid(d.code) {
			t.Fatalf("the code went from %q to %q", before, d.code)
		}
	}
	return d
}

// wholeLanguage returns the language that d has decoded, if all of it has arrived.
func wholeLanguage(d *decoder) string {
	if !d.named {
		return ""
	}
	return string(d.language)
}

func TestEverySplitGivesTheSameCode(t *testing.T) {
	for _, c := range decoderCases {
		s := c.arguments
		for i := range len(s) + 1 {
			for j := i; j <= len(s); j++ {
				d := decodeIn(t, s[:i], s[i:j], s[j:])
				if string(d.code) != c.code || wholeLanguage(d) != c.language || d.reset != c.reset || d.broken != c.broken {
					t.Fatalf("%q split at %d and %d: code %q, language %q, reset %v, broken %v", s, i, j, d.code, d.language, d.reset, d.broken)
				}
			}
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for _, c := range decoderCases {
		f.Add(c.arguments, []byte{0, 2, 5})
	}
	f.Fuzz(func(t *testing.T, arguments string, sizes []byte) {
		var pieces []string
		for i, rest := 0, arguments; rest != ""; i++ {
			n := 1
			if len(sizes) > 0 {
				n = min(1+int(sizes[i%len(sizes)]), len(rest))
			}
			pieces, rest = append(pieces, rest[:n]), rest[n:]
		}
		whole, split := decodeIn(t, arguments), decodeIn(t, pieces...)
		if !bytes.Equal(whole.code, split.code) || wholeLanguage(whole) != wholeLanguage(split) || whole.reset != split.reset || whole.broken != split.broken {
			t.Fatalf("whole it is %+v, and as %q it is %+v", whole, pieces, split)
		}
		var want struct {
			Code     string `json:"code"`
			Language string `json:"language"`
			Reset    bool   `json:"reset"`
		}
		if json.Unmarshal([]byte(arguments), &want) != nil || strings.TrimSpace(arguments) == "null" {
			return
		}
		if whole.broken || !whole.closed || string(whole.code) != want.Code || wholeLanguage(whole) != want.Language || whole.reset != want.Reset {
			t.Fatalf("got %+v, and a JSON parser gets %+v", whole, want)
		}
	})
}
