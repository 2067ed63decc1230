package files

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

// An exchange is a call and its answer. A … in the answer stands for any text within a line.
type exchange struct{ args, want string }

func checkExchanges(t *testing.T, h *sdktest.Host, tool string, exchanges []exchange) {
	t.Helper()
	for _, x := range exchanges {
		res := h.Call(tool, x.args)
		if res.IsError {
			res.Content = "error: " + res.Content
		}
		if !regexp.MustCompile(`^` + strings.ReplaceAll(regexp.QuoteMeta(x.want), "…", ".*") + `$`).MatchString(res.Content) {
			t.Errorf("%s %s:\n got %.400q\nwant %.400q", tool, x.args, res.Content, x.want)
		}
	}
}

func asProgram(h *sdktest.Host) *sdktest.Host { return h.At(sdk.Origin{Nested: true}) }

func TestGlobsAsModelsWriteThem(t *testing.T) {
	h, _ := start(t, map[string]string{
		"pages/[slug]/a.vue": "", "pages/s/a.vue": "", "m.c": "", "m.h": "", "vendor/v.c": "", "cafe\u0301.md": "", "node_modules/n.js": "",
	})
	checkExchanges(t, h, "list_files", []exchange{
		{`{"glob":"pages/[slug]/*"}`, "pages/[slug]/a.vue\npages/s/a.vue"},
		{`{"glob":"pages/\\[slug\\]/*"}`, "pages/[slug]/a.vue"},
		{`{"glob":"*.c, *.h"}`, "m.c\nm.h\nvendor/v.c"},
		{`{"glob":"*.{c,h},!vendor/"}`, "m.c\nm.h"},
		{`{"glob":"!*.vue,!*.[ch]"}`, "cafe\u0301.md"},
		{`{"glob":"caf\u00e9.*"}`, "cafe\u0301.md"},
		{`{"glob":"s/*","path":"pages"}`, "pages/s/a.vue"},
		{`{"glob":"*.js"}`, "No file matches.\n[Not entered: node_modules/. …]"},
		{`{"glob":"*.js","path":"node_modules"}`, "node_modules/n.js"},
		{`{"glob":"[a"}`, `error: "[a" is not a glob…`},
	})
}

func TestSearchSaysWhatItDidNotLookAt(t *testing.T) {
	h, dir := start(t, map[string]string{
		".gitignore": "/out\n*.tmp\n", "out/a": "gold", "src/b.tmp": "gold", "src/c": "lead", "node_modules/d": "gold",
		"raw/wide": "\x00g\x00o\x00l\x00d", "plain/e": "lead",
	})
	must(t, os.Symlink("../out/a", filepath.Join(dir, "raw", "link")))
	checkExchanges(t, h, "search_files", []exchange{
		{`{"pattern":"gold","path":"plain"}`, "No line matches."},
		{`{"pattern":"gold"}`, "The files that were searched have no match.\n[Skipped as binary: raw/wide. …]\n" +
			"[Skipped as ignored: node_modules/, out/, src/b.tmp. …]\n[Skipped as links or special files: raw/link. …]"},
		{`{"pattern":"gold","path":"src"}`, "The files that were searched have no match.\n[Skipped as ignored: src/b.tmp. …]"},
		{`{"pattern":"gold","include_ignored":true}`, "node_modules/d:1:gold\nout/a:1:gold\nsrc/b.tmp:1:gold"},
		{`{"pattern":"gold","path":"out"}`, "out/a:1:gold"},
		{`{"pattern":"gold","path":"src/b.tmp"}`, "src/b.tmp:1:gold"},
		{`{"pattern":"gold","path":"raw/link"}`, "raw/link:1:gold"},
		{`{"pattern":"gold","path":"raw/wide"}`, "No file was searched.\n[Skipped as binary: raw/wide. …]"},
		{`{"pattern":"gold|lead","encoding":"utf-16be"}`, "plain/e:1:lead\nraw/wide:1:gold\nsrc/c:1:lead"},
		{`{"pattern":"lead","path":"plain","glob":"*.rs"}`, "No file was searched.\n[The glob \"*.rs\" chose no text file. …]"},
	})
	checkExchanges(t, asProgram(h), "search_files", []exchange{
		{`{"pattern":"gold"}`, ""},
		{`{"pattern":"gold","path":"raw/wide"}`, "error: no file was searched. Skipped as binary: …"},
		{`{"pattern":"lead","path":"plain","glob":"*.rs"}`, "error: no file was searched. The glob …"},
	})
}

func TestSearchReadsTextAsItIsSaved(t *testing.T) {
	h, _ := start(t, map[string]string{
		"ends/cr": "a\rKöln\r", "ends/crlf": "a\r\nKöln\r\n", "ends/mixed": "a\nb\rKöln\rc\n", "ends/marked": charset.Mark + "Köln",
		"ends/wide": "\xfe\xff\x00K\x00\xf6\x00l\x00n\x00\r\x00\n",
		"old/latin": "port\nK\xf6ln\n", "old/utf8": "Köln\n", "sjis": "\x95\x5c\n\\\n",
	})
	checkExchanges(t, h, "search_files", []exchange{
		{`{"pattern":"^Köln$","path":"ends"}`, "ends/cr:2:Köln\nends/crlf:2:Köln\nends/marked:1:Köln\nends/mixed:2:b\rKöln\rc\nends/wide:1:Köln"},
		{`{"pattern":"Köln","path":"old"}`, "old/utf8:1:Köln\n[Not UTF-8 …: old/latin. Set encoding…]"},
		{`{"pattern":"Köln","path":"old","encoding":"latin1"}`, "old/latin:2:Köln\nold/utf8:1:Köln"},
		{`{"pattern":"\\\\","path":"sjis","encoding":"shift_jis"}`, `sjis:2:\`},
		{`{"pattern":"a","encoding":"klingon"}`, `error: the encoding "klingon" is not known…`},
	})
	checkExchanges(t, asProgram(h), "search_files", []exchange{
		{`{"pattern":"port","path":"old"}`, "old/latin:1:port"},
		{`{"pattern":"Köln","path":"old"}`, "error: the result would not be whole. Not UTF-8 …"},
		{`{"pattern":"ln$","path":"old"}`, "error: the result would not be whole. Not UTF-8 …"},
	})
}

func TestSearchReadsLargeFilesToTheEnd(t *testing.T) {
	const lines = searchPart/8 - 1 // The line after these crosses from one fetched part to the next, in the middle of its é.
	h, _ := start(t, map[string]string{
		"a":      strings.Repeat("hay hay\n", lines) + "needle é 1\n" + strings.Repeat("hay hay\n", lines) + "needle é 2",
		"wide":   "\xff\xfe" + strings.Repeat("h\x00a\x00y\x00\r\x00", lines+1) + "\xe9\x00",
		"z/long": "é\n" + strings.Repeat("x", maxScanned+searchPart) + "\né\n",
	})
	checkExchanges(t, h, "search_files", []exchange{{`{"pattern":"é"}`, fmt.Sprintf(
		"a:%d:needle é 1\na:%d:needle é 2\nwide:%d:é\nz/long:1:é\n[Searched only up to a line of over 32 MiB: z/long. …]", lines+1, 2*lines+2, lines+2)}})
}

func TestAProgramGetsEveryLineWholeAndNoNote(t *testing.T) {
	tree := map[string]string{"long": strings.Repeat("x", 2*maxOutput), "many": strings.Repeat("y\n", 3*defaultMatches), "vast": strings.Repeat(strings.Repeat("v", 1<<20)+"\n", 16)}
	for i := range maxListed + 1 {
		tree[fmt.Sprintf("d/%04d", i)] = ""
	}
	h, _ := start(t, tree)
	h = asProgram(h)
	for _, tc := range []struct {
		tool, args, last string
		lines            int
	}{
		{"list_files", `{}`, "vast", 4},
		{"list_files", `{"path":"d"}`, "d/1000", maxListed + 1},
		{"list_files", `{"glob":"d/*"}`, "d/1000", maxListed + 1},
		{"list_files", `{"path":"@2"}`, "", 1},
		{"list_files", `{"glob":"*.none"}`, "", 1},
		{"search_files", `{"pattern":"y","path":"many"}`, "many:600:y", 3 * defaultMatches},
		{"search_files", `{"pattern":"y","path":"many","limit":2}`, "many:2:y", 2},
		{"search_files", `{"pattern":"x","path":"long"}`, "long:1:" + tree["long"], 1},
	} {
		lines := strings.Split(h.Call(tc.tool, tc.args).Content, "\n")
		if last := lines[len(lines)-1]; len(lines) != tc.lines || last != tc.last {
			t.Errorf("%s %s: got %d lines up to %.80q, want %d up to %.80q", tc.tool, tc.args, len(lines), last, tc.lines, tc.last)
		}
	}
	checkExchanges(t, h, "search_files", []exchange{{`{"pattern":"v","path":"vast"}`, "error: the result is over 15 MiB…"}})
}

var goOn = regexp.MustCompile(`\n?\[.* Go on with from (".*"), or .*\]$`)

// readOn follows a tool's notes to the end, and returns the lines of all its pages.
func readOn(t *testing.T, call func(from string) *sdk.Result) (text string, pages int) {
	t.Helper()
	var lines []string
	for from := ""; pages < 100; {
		page := call(from).Content
		pages++
		if body := goOn.ReplaceAllString(page, ""); body != "" && body != "No line matches." {
			lines = append(lines, body)
		}
		note := goOn.FindStringSubmatch(page)
		if note == nil {
			break
		}
		var err error
		from, err = strconv.Unquote(note[1])
		must(t, err)
	}
	return strings.Join(lines, "\n"), pages
}

// awkwardTree has names that sort differently as text than in a walk, and names that look like a `from` position or a root.
var awkwardTree = map[string]string{
	"a/x": "m\nm\n", "a/y/z": "m", "a.b": "m", "a-c/x": "-\nm", "@2/x": "m", "@3": "m", "B:1": "m", "new\nline": "m", "z": strings.Repeat("m\n", 40),
}

func TestAModelCanReadOnToTheEnd(t *testing.T) {
	h, dir := start(t, awkwardTree)
	want := asProgram(h).Call("search_files", searchInput{Pattern: "m"}).Content
	got, pages := readOn(t, func(from string) *sdk.Result {
		return h.Call("search_files", searchInput{Pattern: "m", Limit: 1, From: from})
	})
	if got != want || pages != 49 {
		t.Errorf("%d pages gave\n%s\nwant\n%s", pages, got, want)
	}
	for i := range maxListed + 1 {
		must(t, os.WriteFile(filepath.Join(dir, "a", strconv.Itoa(i)), nil, 0o644))
	}
	for _, in := range []listInput{{Path: "a"}, {Glob: "*"}} {
		want := asProgram(h).Call("list_files", in).Content
		got, pages := readOn(t, func(from string) *sdk.Result {
			in.From = from
			return h.Call("list_files", in)
		})
		if got != want || pages != 2 {
			t.Errorf("%+v: %d pages gave %d bytes, want 2 with %d", in, pages, len(got), len(want))
		}
	}
}

func TestASearchOutOfTimeGivesWhatItHasAndGetsFurther(t *testing.T) {
	h, dir := start(t, awkwardTree)
	want := h.Call("search_files", searchInput{Pattern: "m"}).Content
	p := sdk.New("late", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "search", Description: "Searches with no time left."}, func(ctx context.Context, in searchInput) (string, error) {
		s, err := newSearch(ctx, in)
		if err != nil {
			return "", err
		}
		s.out.began, s.out.allowed = time.Now().Add(-time.Hour), time.Second
		return s.run(in)
	})
	late := sdktest.New(t, p, &sdktest.Options{Bindings: []sdktest.Binding{sdktest.Workspace(dir)}})
	got, pages := readOn(t, func(from string) *sdk.Result { return late.Call("search", searchInput{Pattern: "m", From: from}) })
	if got != want || pages < len(awkwardTree) {
		t.Errorf("%d pages gave\n%s\nwant\n%s", pages, got, want)
	}
	checkExchanges(t, asProgram(late), "search", []exchange{{`{"pattern":"m"}`, want}})
}

func TestSearchIgnoresWhatGitIgnores(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	names := []string{"a", "b", "ab", "a.o", "#c", "d e", "[f]"}
	patterns := []string{"a", "b/", "/a", "*.o", "a*", "*", "*/", "a/b", "a/*", "**/b", "a/**", "a/**/ab", "?b", "[a-b]", `\#c`, "#c", "d e ", `\[f]`, "b\r", "/*"}
	random := rand.New(rand.NewPCG(1, 2))
	rules := func() (text string) {
		for range random.IntN(4) {
			text += []string{"", "", "!"}[random.IntN(3)] + patterns[random.IntN(len(patterns))] + "\n"
		}
		return text
	}
	tree := map[string]string{".git/info/exclude": "a.o\n"}
	var grow func(dir string, depth int)
	grow = func(dir string, depth int) {
		tree[dir+".gitignore"] = rules()
		for _, name := range names {
			if depth > 0 && len(name) == 1 && random.IntN(4) > 0 {
				grow(dir+name+"/", depth-1)
			} else {
				tree[dir+name] = "hit"
			}
		}
	}
	const samples = 40
	for i := range samples {
		grow(fmt.Sprint(i, "/"), 2)
	}
	h, dir := start(t, tree)
	git := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + t.TempDir()}
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	git("init", "-q")
	kept := slices.DeleteFunc(strings.Split(git("ls-files", "-z", "--others", "--exclude-standard"), "\x00"), func(name string) bool { return tree[name] != "hit" })
	for _, top := range []string{"", "1/", "2/", "3/"} {
		found := asProgram(h).Call("search_files", searchInput{Pattern: "hit", Path: top}).Content + "\n"
		for name, content := range tree {
			got, want := strings.Contains("\n"+found, "\n"+name+":1:hit\n"), slices.Contains(kept, name)
			if content == "hit" && strings.HasPrefix(name, top) && got != want {
				t.Errorf("below %q, %s is searched: %t, and git keeps it: %t", top, name, got, want)
			}
		}
	}
	if len(kept) < len(tree)/4 || len(kept) > len(tree)*3/4 {
		t.Errorf("git keeps %d of %d files, which tests too little", len(kept), len(tree))
	}
}

func TestARepositoryInsideAnotherHasItsOwnRules(t *testing.T) {
	h, _ := start(t, map[string]string{".gitignore": "*.x", "a.x": "hit", "sub/.git/HEAD": "hit", "sub/d/b.x": "hit"})
	checkExchanges(t, h, "search_files", []exchange{
		{`{"pattern":"hit"}`, "sub/d/b.x:1:hit"},
		{`{"pattern":"hit","path":"sub/d"}`, "sub/d/b.x:1:hit"},
	})
}
