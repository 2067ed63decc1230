package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct {
		print func(*Stream)
		want  string
	}{
		{func(s *Stream) { s.Linef("a %s", "b\nc") }, "a b\\nc\n"},
		{func(s *Stream) { s.Block("é\r\n\tb\x1b\n") }, "é\n\tb\\x1b\n"},
		{func(s *Stream) { s.Block("") }, ""},
		{func(s *Stream) { s.Block("std::vector\n  ::error::x") }, "std::vector\n  \\u003a:error::x\n"},
		{func(s *Stream) { s.Entry("a", "b\nok   c") }, "a\n  b\n  ok   c\n"},
		{func(s *Stream) { s.JSONLine("<é\u200b\U000e0041>") }, `"<é\u200b\udb40\udc41>"` + "\n"},
		{func(s *Stream) { s.JSONLine(json.RawMessage("[9007199254740993,\r\n\t1.0]")) }, "[9007199254740993,1.0]\n"},
		{func(s *Stream) { s.Exact("::\x1b") }, "::\x1b"},
	} {
		var b strings.Builder
		c.print(NewStream(&b))
		if b.String() != c.want {
			t.Errorf("got %q, want %q", b.String(), c.want)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, s := range []string{"\x1b[2J", "a\r::b", "\u00a0::a", ":::a", "###[a]", "a ##vso[b]", `\##[`, "\u009b\x7f", "\xff"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var all, doc strings.Builder
		out := NewStream(&all)
		out.Linef("%s", s)
		out.Block(s)
		out.Entry(s, s)
		NewStream(&doc).JSON(s)

		for line := range strings.SplitSeq(all.String()+doc.String(), "\n") {
			if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.Contains(line, "##vso[") ||
				strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
				t.Errorf("printed %q", line)
			}
		}
		var back string
		if err := json.Unmarshal([]byte(doc.String()), &back); err != nil || utf8.ValidString(s) && back != s {
			t.Errorf("%s decodes to %q, %v", &doc, back, err)
		}
	})
}
