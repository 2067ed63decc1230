package files

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func utf16LE(text string) string {
	data, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return data
}

func fromScript(h *sdktest.Host) *sdktest.Host { return h.At(sdk.Origin{Nested: true}) }

// answer calls a tool and returns the result's content, with a prefix if the result is an error.
func answer(h *sdktest.Host, tool string, args any) string {
	res := h.Call(tool, args)
	if res.IsError {
		return "error: " + res.Content
	}
	return res.Content
}

func onDisk(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

func TestReadForAModelAndForAProgram(t *testing.T) {
	const remedy = "set encoding to the one that it has, such as windows-1252 or shift_jis"
	h, dir := start(t, map[string]string{
		"a": "one\ntwö\nthree\n", "mac": "a\rb\rc", "latin": "ok\nna\xefve\n", "wide": utf16LE("\uFFFD\r\n"), "odd": utf16LE("a") + "b",
		"bare": "h\x00i\x00", "empty": "", "at 9\u202fAM/x": "", "shot": "\x89PNG\r\n\x1a\n\x00\x00",
	})
	for _, tc := range []struct {
		in readInput
		// model and program are the answers, or the starts of the errors, that each kind of caller should get. If
		// program is empty, a program should get the same as a model.
		model, program string
	}{
		{readInput{Path: "a", Offset: 2, Limit: 1}, "twö\n[Lines 2 to 2. Go on with offset 3.]", "twö\n"},
		{readInput{Path: "a", Offset: 2, Column: 4}, "\nthree\n", ""},
		{readInput{Path: "a", Offset: 3, Limit: 1}, "three\n", ""},
		{readInput{Path: "a", Offset: 4}, "error: offset 4 is past the end: the file has 3 lines", ""},
		{readInput{Path: "a", Offset: 2, Column: 5}, "error: column 5 is past the end: line 2 has 3 characters", ""},
		{readInput{Path: "empty", Offset: 2}, "error: offset 2 is past the end: the file has 0 lines", ""},
		{readInput{Path: filepath.Join(dir, "mac"), Offset: 2}, "b\rc", ""},
		{readInput{Path: "latin"}, "ok\nna\uFFFDve\n[This file is not utf-8, and \uFFFD stands for what could not be read; " + remedy + ".]",
			"error: latin is not utf-8; " + remedy},
		{readInput{Path: "latin", Encoding: "latin1"}, "ok\nnaïve\n", ""},
		{readInput{Path: "latin", Encoding: "runes"}, `error: the encoding "runes" is not known`, ""},
		{readInput{Path: "wide", Encoding: "gbk"}, "\uFFFD\r\n", ""},
		{readInput{Path: "odd"}, "a\uFFFD\n[This file is not utf-16le, and \uFFFD stands for what could not be read; its BOM says that it is, so it is damaged.]",
			"error: odd is not utf-16le"},
		{readInput{Path: "bare"}, "error: bare is not text (application/octet-stream, 4 bytes); " + ifUTF16, ""},
		{readInput{Path: "bare", Encoding: "utf-16le"}, "hi", ""},
		{readInput{Path: "at 9 AM/x"}, `error: open at 9 AM/x: there is no such file or folder, but there is "at 9\u202fAM"`, ""},
		{readInput{Path: "shot"}, "shot: image/png, 10 bytes", ""},
	} {
		if tc.program == "" {
			tc.program = tc.model
		}
		for caller, want := range map[*sdktest.Host]string{h: tc.model, fromScript(h): tc.program} {
			got := answer(caller, "read_file", tc.in)
			if got != want && (!strings.HasPrefix(want, "error: ") || !strings.HasPrefix(got, want)) {
				t.Errorf("%+v:\n got %q\nwant %q", tc.in, got, want)
			}
		}
	}
}

func TestAProgramIsRefusedMoreThanAMessageHolds(t *testing.T) {
	line := strings.Repeat("x", 1<<20-1) + "\n"
	h, _ := start(t, map[string]string{"f": strings.Repeat(line, maxData>>20+1)})
	if got := answer(fromScript(h), "read_file", readInput{Path: "f"}); !strings.Contains(got, "error: f: the text is over the limit") {
		t.Errorf("got %.100q, want a refusal", got)
	}
	if got := answer(fromScript(h), "read_file", readInput{Path: "f", Offset: 2, Limit: 2}); got != line+line {
		t.Errorf("got %d bytes, want two lines", len(got))
	}
}

// A change is a test case that makes one call on a file named f. The result must contain the text in says, and
// the file must then hold the text in after, or be unchanged if after is empty.
type change struct{ before, args, after, says string }

func checkChanges(t *testing.T, tool string, changes []change) {
	h, dir := start(t, nil)
	for _, c := range changes {
		must(t, os.WriteFile(filepath.Join(dir, "f"), []byte(c.before), 0o644))
		if c.after == "" {
			c.after = c.before
		}
		said := answer(h, tool, json.RawMessage(`{"path":"f",`+c.args+`}`))
		if got := onDisk(t, dir, "f"); got != c.after || !strings.Contains(said, c.says) {
			t.Errorf("%q with %s:\n got %q, %q\nwant %q, %q", c.before, c.args, got, said, c.after, c.says)
		}
	}
}

func TestAnEditDoesWhatWasAskedOrRefuses(t *testing.T) {
	const mark, all = charset.Mark, `,"replace_all":true`
	edit := func(from, to string) string { return fmt.Sprintf(`"old_text":%q,"new_text":%q`, from, to) }
	checkChanges(t, "edit_file", []change{
		{"(a)", edit("(a)", "$1"), "$1", "Replaced 1 occurrence in f."},
		{"a", edit("a", "a"), "", "Nothing changed"},
		{"a\nb\na", edit("a", "c"), "", "error: f: old_text occurs 2 times, first at lines 1 and 3"},
		{"x\r\n}\r\n}\r\n}", edit("}\n}", "]"), "", "error: f: old_text occurs in places that overlap, first at lines 2 and 3"},
		{"ababa", edit("aba", "-") + all, "-ba", "overlap"},
		{strings.Repeat("a", 1<<10), edit("a", strings.Repeat("b", 100<<10)) + all, "", "error: f: the edit would make it larger"},

		{"a\r\nb\r\n", edit("a\nb", "x\ny\nz"), "x\r\ny\r\nz\r\n", ""},
		{"a\r\nb\r\n", edit("a\r\nb", "x\ny"), "x\r\ny\r\n", ""},
		{"a\r\nb", edit("b", "b\nc"), "a\r\nb\r\nc", ""},
		{"a\r\nb", edit("\nb", ""), "a", ""},
		{"a,\r\nb,\nc,", edit(",", "\n") + all, "a\r\n\r\nb\n\nc\n", ""},
		{"a\nb\r\nc\nd", edit("a\nb\nc\nd", "a\nnew\nb\nc\nd"), "a\nnew\nb\r\nc\nd", ""},
		{"a\r\nb\nc", edit("a\r\nb\nc", "x\nb\r\nc"), "x\nb\r\nc", ""},
		{"a\r\nb\nc\r\n", edit("\r\n", "\n") + all, "a\nb\nc\n", "Replaced 2"},
		{"a\r\nb\nc\n", edit("\n", "\r\n") + all, "a\r\nb\r\nc\r\n", ""},
		{"a\nb", edit("a\r\nb", "c"), "", "does not occur"},
		{"a\rb\r", edit("a\nb", "x\ny"), "x\ry\r", ""},
		{"a\rb\r", edit("\r", "\n") + all, "a\nb\n", ""},

		{mark + "a", edit("a", "b"), mark + "b", ""},
		{mark + "a", edit(mark+"a", mark+"b"), mark + "b", ""},
		{mark + "a" + mark, edit(mark, "") + all, mark + "a", ""},
		{utf16LE("a\r\n"), edit("a", "é\n😀"), utf16LE("é\r\n😀\r\n"), ""},
		{utf16LE("a") + "b", edit("a", "c"), "", "error: f: line 1 is not utf-16le"},
		{"a\n\xfc", edit("a", "ß"), "", "error: f: line 2 is not utf-8; set encoding"},
		{"a\n\xfc", edit("a", "ß") + `,"encoding":"latin1"`, "\xdf\n\xfc", ""},
		{"a\n\xfc", edit("a", "Ω") + `,"encoding":"latin1"`, "", "error: f is unchanged: windows-1252 has no character 'Ω'"},
		{"\x83\x5c\\", edit(`\`, "/") + `,"encoding":"shift_jis"`, "\x83\x5c/", ""},
		{"a\x00", edit("a", "b"), "", "error: f is not text"},
	})
}

func TestARewriteKeepsEncodingAndLineEndings(t *testing.T) {
	const mark = charset.Mark
	checkChanges(t, "write_file", []change{
		{"a\n", `"content":"b\r\n"`, "b\r\n", "Wrote 3 bytes to f."},
		{mark + "a\r\n", `"content":"b\nc\n"`, mark + "b\r\nc\r\n", "in utf-8 with a BOM, keeping its CRLF line endings."},
		{mark + "a", `"content":"\ufeffb"`, mark + "b", ""},
		{mark + mark + "a", `"content":"\ufeffb"`, mark + mark + "b", ""},
		{"a\r\n", `"content":"\"b\nc\"\r\n"`, "\"b\nc\"\r\n", ""},
		{"a\r\nb\nc\n", `"content":"d\n"`, "d\n", ""},
		{"a\rb\r", `"content":"c\n"`, "c\r", "CR line endings"},
		{utf16LE("a\r\n"), `"content":"é\n","encoding":"latin1"`, utf16LE("é\r\n"), "in utf-16le with a BOM"},
		{"", `"content":"a","encoding":"utf-16le"`, utf16LE("a"), ""},
		{"a\x00", `"content":"b"`, "", "error: f is not text"},
		{"a\x00", `"content":"b","encoding":"utf-16le"`, "b\x00", ""},
		{"a\x00", `"content":"b","encoding":"utf-8"`, "b", ""},
		{"\xfc", `"content":"plain"`, "plain", ""},
		{"\xfc", `"content":"ü!"`, "", "error: f is not utf-8, and this content would damage it"},
		{"\xfc", `"content":"\ufffd!","encoding":"utf-8"`, "", "would damage it"},
		{"\xfc", `"content":"ü!","encoding":"latin1"`, "\xfc!", "in windows-1252"},
		{"\xfc", `"content":"ü!","encoding":"utf-8"`, "ü!", ""},
		{"\xfc", `"content":"Ω","encoding":"latin1"`, "", "error: f was not written: windows-1252 has no character"},
	})
}

var pageNote = regexp.MustCompile(`\[(?:Lines \d+ to \d+|Line \d+ is cut off)\. Go on with offset (\d+)(?: and column (\d+))?\.]$`)

// readPages reads a file as a model does, by following the notes.
func readPages(h *sdktest.Host, in readInput) string {
	var text strings.Builder
	for {
		page := answer(h, "read_file", in)
		note := pageNote.FindStringSubmatch(page)
		if note == nil {
			return text.String() + page
		}
		page = strings.TrimSuffix(page, note[0])
		if note[2] != "" || in.Path == "cr" {
			page = page[:len(page)-1] // The last line break only sets the note apart from the text.
		}
		text.WriteString(page)
		in.Offset, _ = strconv.Atoi(note[1])
		in.Column, _ = strconv.Atoi(note[2])
	}
}

// For many encodings, line endings and sizes, this test checks that a model and a program both read the whole text,
// that writing it back changes nothing, and that an edit changes only the bytes that it names.
func TestTextSurvivesReadWriteAndEdit(t *testing.T) {
	encodings := []struct {
		argument, letters string
		codec             encoding.Encoding
	}{
		{"", "é表😀\uFFFD", unicode.UTF8},
		{"", "é表😀", unicode.UTF8BOM},
		{"", "é😀\uFFFD\u0a0d", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"", "é😀\u0d0a", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		{"utf-16le", "é表", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
		{"windows-1252", "é€ß", charmap.Windows1252},
		{"shift_jis", "表ソｱ", japanese.ShiftJIS},
		{"iso-2022-jp", "表ソ", japanese.ISO2022JP},
		{"gb18030", "表😀", simplifiedchinese.GB18030},
	}
	endings := map[string][]string{"lf": {"\n"}, "crlf": {"\r\n"}, "cr": {"\r"}, "mixed": {"\n", "\r\n"}}
	shapes := []struct{ lines, width int }{{0, 0}, {3, 9}, {defaultLines, 9}, {2, maxOutput}}
	h, dir := start(t, nil)
	for seed, e := range encodings {
		for name, breaks := range endings {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(len(name))))
			letters := []rune(e.letters + `ab \,`)
			lines := func(n, width int) string {
				var text strings.Builder
				for range n {
					for range random.IntN(width) {
						text.WriteRune(letters[random.IntN(len(letters))])
					}
					text.WriteString(breaks[random.IntN(len(breaks))])
				}
				return text.String()
			}
			// The two large files are slow to test, so each pair of an encoding and a line ending gets only one of them.
			for _, shape := range append(shapes[:2:2], shapes[2+random.IntN(2)]) {
				label := fmt.Sprintf("%v, %s, %+v", e.codec, name, shape)
				head, tail := "a"+breaks[0]+lines(shape.lines, shape.width), lines(shape.lines/2, shape.width)+"z"
				inner := breaks[random.IntN(len(breaks))]
				expect := func(step, text string) {
					t.Helper()
					want, err := e.codec.NewEncoder().String(text)
					must(t, err)
					if got := onDisk(t, dir, name); got != want {
						t.Fatalf("%s: after %s the file is %.80q, want %.80q", label, step, got, want)
					}
				}
				text := head + "<1" + inner + "2>" + tail
				data, err := e.codec.NewEncoder().String(text)
				must(t, err)
				must(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o644))

				read := readInput{Path: name, Encoding: e.argument}
				if got := readPages(h, read); got != text {
					t.Fatalf("%s: a model reads %d bytes, %.80q, want %d", label, len(got), got, len(text))
				}
				got := answer(fromScript(h), "read_file", read)
				said := answer(fromScript(h), "write_file", writeInput{Path: name, Content: got, Encoding: e.argument})
				if got != text || !strings.HasPrefix(said, "Wrote") {
					t.Fatalf("%s: a program reads %.80q, and writing it gives %q", label, got, said)
				}
				expect("write_file", text)
				said = answer(h, "edit_file", editInput{Path: name, OldText: "<1\n2>", NewText: e.letters + "\n\n", Encoding: e.argument})
				text = head + e.letters + inner + inner + tail
				expect(said, text)
				said = answer(h, "edit_file", editInput{Path: name, OldText: `\`, NewText: "//", ReplaceAll: true, Encoding: e.argument})
				expect(said, strings.ReplaceAll(text, `\`, "//"))
			}
		}
	}
}

func TestAWrongEncodingOrLineEndingDamagesNothing(t *testing.T) {
	h, dir := start(t, map[string]string{"utf8": "naïve one", "ascii": "token", "crlf": "a\r\nb\r\n", "vendor": "\x87\x90", "src/b": ""})
	for _, tc := range []struct {
		tool string
		in   any
		want string
	}{
		{"edit_file", editInput{Path: "utf8", OldText: "one", NewText: "thé", Encoding: "latin1"}, "error: utf8 is valid UTF-8"},
		{"read_file", readInput{Path: "utf8", Encoding: "gbk"}, "error: utf8 is valid UTF-8"},
		{"read_file", readInput{Path: "ascii", Encoding: "utf-16le"}, "error: ascii is valid UTF-8"},
		{"read_file", readInput{Path: "ascii", Encoding: "latin1"}, "token"},
		{"write_file", writeInput{Path: "vendor", Content: "≒", Encoding: "shift_jis"}, "error: vendor: line 1 holds a character that"},
		{"write_file", writeInput{Path: "crlf", Content: "a\r\nb\r\nc\n"}, "Wrote 8 bytes to crlf, which now has both LF and CRLF"},
		{"list_files", listInput{Path: filepath.Join(dir, "src"), Glob: "src/*"}, filepath.Join(dir, "src", "b")},
	} {
		if got := answer(h, tc.tool, tc.in); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s %+v: got %q, want %q", tc.tool, tc.in, got, tc.want)
		}
	}
	if got := onDisk(t, dir, "utf8") + onDisk(t, dir, "vendor") + onDisk(t, dir, "crlf"); got != "naïve one\x87\x90a\r\nb\r\nc\n" {
		t.Errorf("the files hold %q", got)
	}
}
