//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const repository = "../.."

// TestDocs follows README.md and each page in docs as a reader would: top to
// bottom, in one shell, starting in an empty folder.
//
//   - A console block runs its "$ " lines. Each must exit 0, or N if it ends
//     with "# exits N". The lines below it must be in its output, whole and in
//     order, with "..." matching any text.
//   - A block marked file=PATH is written there.
//   - A block marked from=PATH is an excerpt of that file of the repository.
//   - The comment <!-- doctest: checkout --> moves to a copy of the repository,
//     and <!-- doctest: empty --> to a new folder.
//   - The comment <!-- doctest: servers DIR NAME... --> stands for an npm install of those packages in DIR.
//   - The comment <!-- doctest: registries --> points npm and uv at the loopback registries of [startRegistries].
//   - The comment <!-- doctest: stand-in KIND ADDRESS --> starts one of the [standIns] on loopback. Its address
//     replaces ADDRESS in the blocks that follow.
//   - The comments <!-- doctest: needs PROGRAM... --> and <!-- doctest: needs FUSE -->
//     skip the rest of the page on a machine without them.
func TestDocs(t *testing.T) {
	pages := docPages(t)
	for _, path := range append(pages, filepath.Join(repository, "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			r := newReader(t, path, filepath.Dir(realProgram(t)))
			for _, b := range parsePage(readFile(t, path)) {
				r.follow(b)
			}
		})
	}
}

func docPages(t *testing.T) []string {
	top, _ := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	below, _ := filepath.Glob(filepath.Join(repository, "docs", "*", "*.md"))
	if len(top) == 0 {
		t.Fatal("there are no pages")
	}
	return append(top, below...)
}

func TestEveryCommandIsDocumented(t *testing.T) {
	pages := docPages(t)
	var page string
	for _, path := range pages {
		page += readFile(t, path)
	}
	flag := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
	walk(newApp().rootCommand(), func(cmd *cobra.Command) {
		if cmd.HasParent() && !strings.Contains(page, "`"+cmd.Name()) {
			t.Errorf("no page under docs/ mentions %s", cmd.CommandPath())
		}
		for _, m := range flag.FindAllStringSubmatch(cmd.LocalFlags().FlagUsages(), -1) {
			if !strings.Contains(page, m[1]) {
				t.Errorf("no page under docs/ mentions %s %s", cmd.CommandPath(), m[1])
			}
		}
	})
}

// A block is a fenced code block of a page, or a doctest comment. For a comment, only the field info has text.
type block struct {
	line int
	info string
	body []string
}

var fenceLine = regexp.MustCompile("^( *)(`{3,})(.*)$")

func parsePage(page string) []block {
	var (
		blocks        []block
		indent, fence string // indent and fence belong to the code block that is being read.
	)
	for i, line := range strings.Split(strings.ReplaceAll(page, "\r\n", "\n"), "\n") {
		switch m := fenceLine.FindStringSubmatch(line); {
		case fence != "" && strings.TrimSpace(line) == fence:
			fence = ""
		case fence != "":
			b := &blocks[len(blocks)-1]
			b.body = append(b.body, strings.TrimPrefix(line, indent))
		case m != nil:
			indent, fence = m[1], m[2]
			blocks = append(blocks, block{line: i + 1, info: m[3]})
		case strings.HasPrefix(line, "<!-- doctest:"):
			blocks = append(blocks, block{line: i + 1, info: line})
		}
	}
	return blocks
}

// A reader runs the commands of one documentation page, as a person who follows it would.
type reader struct {
	t     *testing.T
	page  string
	dir   string // dir is the shell's working directory.
	state string // state is a folder that carries dir and the shell's variables to the next command.
	env   []string
	// moved holds pairs of an address that the page shows, and the address of the server that stands in for it.
	moved []string
}

// newReader returns a reader who has installed frockhost in the folder bin.
func newReader(t *testing.T, page, bin string) *reader {
	r := &reader{t: t, page: page, dir: t.TempDir(), state: t.TempDir()}
	r.env = append(environment(t), "DOCTEST="+r.state, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	writeFile(t, filepath.Join(r.state, "env"), "")
	return r
}

func (r *reader) follow(b block) {
	_, attribute, _ := strings.Cut(b.info, " ")
	key, path, _ := strings.Cut(attribute, "=")
	words := strings.Fields(strings.TrimSuffix(b.info, "-->"))
	b.body = slices.Clone(b.body) // Other readers may be following the same block.
	for i, line := range b.body {
		b.body[i] = strings.NewReplacer(r.moved...).Replace(line)
	}
	switch {
	case b.info == "console":
		r.console(b)
	case key == "file":
		writeFile(r.t, filepath.Join(r.dir, path), strings.Join(b.body, "\n")+"\n")
	case key == "from":
		r.excerpt(b, path)
	case b.info == "<!-- doctest: empty -->":
		r.dir = r.t.TempDir()
	case b.info == "<!-- doctest: checkout -->":
		r.dir = r.t.TempDir()
		if err := os.CopyFS(r.dir, sources{os.DirFS(repository)}); err != nil {
			r.t.Fatal(err)
		}
	case b.info == "<!-- doctest: needs FUSE -->":
		needViews(r.t)
	case strings.HasPrefix(b.info, "<!-- doctest: needs "):
		for _, program := range words[3:] {
			if _, err := exec.LookPath(program); err != nil {
				r.t.Skip(err)
			}
		}
	case strings.HasPrefix(b.info, "<!-- doctest: servers "):
		if err := installServers(installedServers(r.t), filepath.Join(r.dir, words[3]), words[4:]...); err != nil {
			r.t.Fatal(err)
		}
	case b.info == "<!-- doctest: registries -->":
		r.env = append(r.env, startRegistries(r.t).Env()...)
	case strings.HasPrefix(b.info, "<!-- doctest: stand-in "):
		r.moved = append(r.moved, words[4], standIns[words[3]](r))
	case strings.HasPrefix(b.info, "<!--"), path != "":
		r.t.Fatalf("%s:%d: unknown marker %q", r.page, b.line, b.info)
	}
}

var expectedExit = regexp.MustCompile(`# exits (\d+)$`)

func (r *reader) console(b block) {
	isCommand := func(line string) bool { return strings.HasPrefix(line, "$ ") }
	for i := 0; i < len(b.body); {
		at := fmt.Sprintf("%s:%d", r.page, b.line+1+i)
		command, ok := strings.CutPrefix(b.body[i], "$ ")
		if !ok {
			r.t.Fatalf(`%s: a console block starts with "$ "`, at)
		}
		for i++; strings.HasSuffix(command, `\`) && i < len(b.body); i++ {
			command += "\n" + b.body[i]
		}
		first := i
		for i < len(b.body) && !isCommand(b.body[i]) {
			i++
		}

		wantCode := 0
		if m := expectedExit.FindStringSubmatch(command); m != nil {
			wantCode, _ = strconv.Atoi(m[1])
		}
		output, code := r.shell(command)
		if code != wantCode {
			r.t.Fatalf("%s: %s\nexited %d, want %d:\n%s", at, command, code, wantCode, output)
		}
		if line, ok := firstMissing(b.body[first:i], output); ok {
			r.t.Errorf("%s: %s\ndid not print %q:\n%s", at, command, line, output)
		}
	}
}

func (r *reader) shell(command string) (output string, code int) {
	const prelude = `. "$DOCTEST/env"; cd "$1"; trap 'export -p >"$DOCTEST/env"; pwd >"$DOCTEST/dir"' EXIT` + "\n"
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", prelude+command, "sh", r.dir)
	cmd.Dir, cmd.Env = r.dir, r.env
	out, err := cmd.CombinedOutput()
	r.dir = strings.TrimSuffix(readFile(r.t, filepath.Join(r.state, "dir")), "\n")
	return string(out), exitCode(err)
}

func (r *reader) excerpt(b block, path string) {
	want := slices.DeleteFunc(b.body, func(line string) bool { return strings.TrimSpace(line) == "// ..." })
	if line, ok := firstMissing(want, readFile(r.t, filepath.Join(repository, path))); ok {
		r.t.Errorf("%s:%d: %s does not hold %q", r.page, b.line, path, line)
	}
}

// firstMissing returns the first wanted line that text lacks, in order.
// Indentation does not count.
func firstMissing(want []string, text string) (string, bool) {
	lines := strings.Split(text, "\n")
	for _, w := range want {
		w = strings.TrimSpace(w)
		if w == "" || w == "..." {
			continue
		}
		pattern := regexp.MustCompile(`^\s*` + strings.ReplaceAll(regexp.QuoteMeta(w), `\.\.\.`, ".*") + `\s*$`)
		i := slices.IndexFunc(lines, pattern.MatchString)
		if i < 0 {
			return w, true
		}
		lines = lines[i+1:]
	}
	return "", false
}

func TestFirstMissing(t *testing.T) {
	const output = "one\n  two (2)\nthree"
	for _, c := range []struct{ want, missing string }{
		{"one|...|three", ""},
		{"two (...)", ""},
		{"three|one", "one"},
		{"one|one", "one"},
		{"tw", "tw"},
		{"o.e", "o.e"},
	} {
		if got, _ := firstMissing(strings.Split(c.want, "|"), output); got != c.missing {
			t.Errorf("firstMissing(%q) = %q, want %q", c.want, got, c.missing)
		}
	}
}

// sources is the repository without the files that a fresh clone would lack.
type sources struct{ fs.FS }

func (s sources) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(s.FS, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return slices.Contains([]string{".git", ".frockhost", "bin", "dist"}, e.Name())
	}), err
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
