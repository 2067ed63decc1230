package review

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/text"
)

func TestADiffShowsChangesInTheirContext(t *testing.T) {
	const middle = "1\n2\n3\n4\n5\n6\n7\n"
	const want = `@@ line 1
- old
+ ⇥   new⟨U+202E⟩⟨U+001B⟩[2K ␍
+ ⟨U+240D⟩␣␣
  1
  2
  3
@@ line 6
  5
  6
  7
- end
+ end
\ no line break at end`
	d := Texts("old\n"+middle+"end\n", "\tnew\u202e\x1b[2K \r\n␍  \n"+middle+"end", 80)
	if got := strings.Join(d.Rows, "\n"); got != want || d.Added != 3 || d.Removed != 2 {
		t.Errorf("+%d -%d:\n%s", d.Added, d.Removed, got)
	}
}

func TestAReaderCanRebuildTheNewTextFromADiff(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\n", "\n", "\n", "a\n", "b\n", "- ", "@@", " ", "\t", "\r", "␍", "⟨U+0041⟩", "…", "\u2066", "\x00", "漢", strings.Repeat("x", 30),
		"##[", "##vso[", "::"}
	some := func(n int) (parts []string) {
		for range random.IntN(n) {
			parts = append(parts, pieces[random.IntN(len(pieces))])
		}
		return parts
	}
	for range 500 {
		parts := some(100)
		before := strings.Join(parts, "")
		for range random.IntN(4) {
			at := random.IntN(len(parts) + 1)
			parts = slices.Replace(parts, at, min(at+random.IntN(3), len(parts)), some(4)...)
		}
		after := strings.Join(parts, "")
		rows := Texts(before, after, 30).Rows
		for _, row := range rows {
			if columns(row) > 30 || strings.ContainsFunc(row, func(r rune) bool { return !text.Visible(r) }) {
				t.Fatalf("the row %q is too wide, or hides something", row)
			}
			if escapedInPrint.MatchString(row) {
				t.Fatalf("the row %q would grow when it is printed", row)
			}
		}
		if got := patch(t, before, rows); got != after {
			t.Fatalf("%q became %q, want %q:\n%s", before, got, after, strings.Join(rows, "\n"))
		}
	}
}

var escapedInPrint = regexp.MustCompile(`^ *::|##(vso)?\[`)

var spelling = regexp.MustCompile(`⇥   |␍|␣|⟨U\+[0-9A-F]+⟩`)

// patch applies a diff's rows to before, and fails the test if they misquote it.
func patch(t *testing.T, before string, rows []string) string {
	joined := regexp.MustCompile(`\n[-+ ]…`).ReplaceAllString(strings.Join(rows, "\n"), "")
	joined = strings.ReplaceAll(joined, "\n\\ no line break at end", "\x00")
	old, next, after := slices.Collect(strings.Lines(before)), 0, ""
	for row := range strings.Lines(joined) {
		var line int
		if _, err := fmt.Sscanf(row, "@@ line %d", &line); err == nil {
			after, next = after+strings.Join(old[next:line-1], ""), line-1
			continue
		}
		content, last := strings.CutSuffix(strings.TrimSuffix(row[2:], "\n"), "\x00")
		content = spelling.ReplaceAllStringFunc(content, func(mark string) string {
			if code, err := strconv.ParseInt(strings.Trim(mark, "⟨U+⟩"), 16, 32); err == nil {
				return string(rune(code))
			}
			return map[string]string{"⇥   ": "\t", "␍": "\r", "␣": " "}[mark]
		})
		if !last {
			content += "\n"
		}
		if row[0] != '+' {
			if old[next] != content {
				t.Fatalf("line %d is %q, and the diff says %q", next+1, old[next], content)
			}
			next++
		}
		if row[0] != '-' {
			after += content
		}
	}
	return after + strings.Join(old[next:], "")
}
