package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

// A desk is a project whose tools all need approval, with builtin:files under the prefix my_.
type desk struct {
	t    *testing.T
	dir  string
	host *host.Host
}

func newDesk(t *testing.T) desk {
	d := desk{t: t, dir: t.TempDir()}
	writeFile(t, d.path("frockhost.yaml"), `version: 1
packages:
  - {source: "builtin:files", prefix: my_, grants: {workspace: [{path: ., access: write}]}}
  - {source: "builtin:code", grants: {tools: ["*"]}}
policy: {rules: [{tool: "my_*", action: ask}]}`)
	var err error
	d.host, err = host.Open(t.Context(), d.path("frockhost.yaml"), &host.Options{Dev: true, Sandbox: host.SandboxBestEffort})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.host.Close() })
	return d
}

func (d desk) path(name string) string { return filepath.Join(d.dir, name) }

// A typist gives one answer to each read, and calls beforeAnswer first, if that is set.
type typist struct {
	answers      []string
	beforeAnswer func()
}

func (p *typist) Read(b []byte) (int, error) {
	if len(p.answers) == 0 {
		return 0, io.EOF
	}
	if p.beforeAnswer != nil {
		p.beforeAnswer()
	}
	n := copy(b, p.answers[0]+"\n")
	p.answers = p.answers[1:]
	return n, nil
}

// call makes a call in a new session, and returns its result and all that the terminal showed.
func (d desk) call(person *typist, tool, arguments string) (*sdk.Result, string) {
	d.t.Helper()
	var screen strings.Builder
	run, err := d.host.Begin(d.t.Context(), &host.RunOptions{Approve: newTerminal(person, cli.NewStream(&screen)).approve})
	if err != nil {
		d.t.Fatal(err)
	}
	defer run.Close()
	res, err := run.Call(d.t.Context(), tool, []byte(arguments))
	if err != nil {
		d.t.Fatal(err)
	}
	return res, screen.String()
}

func types(answers ...string) *typist { return &typist{answers: answers} }

func TestAnEditIsApprovedAsADiff(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	writeFile(t, d.path("a.txt"), "one\r\ntwo\r\n")
	const edit = `{"path":"a.txt","old_text":"two","new_text":"2\n\u202e3","replace_all":true}`
	const want = `my_edit_file needs your approval: the rule for "my_*" asks first
{
  "path": "a.txt",
  "replace_all": true
}
It changes the file (lines: +2 -1):
@@ line 1
  one␍
- two␍
+ 2␍
+ ⟨U+202E⟩3␍
Answer a to allow my_edit_file for the rest of the session.
Allow this call? [y/N/a] `
	for _, c := range []struct{ answer, leaves string }{{"", "one\r\ntwo\r\n"}, {"m", "one\r\ntwo\r\n"}, {"y", "one\r\n2\r\n\u202e3\r\n"}} {
		if _, screen := d.call(types(c.answer), "my_edit_file", edit); screen != want || readFile(t, d.path("a.txt")) != c.leaves {
			t.Errorf("%q leaves %q, after:\n%s", c.answer, readFile(t, d.path("a.txt")), screen)
		}
	}

	writeFile(t, d.path("wide.txt"), "\xff\xfea\x00\r\x00\n\x00")
	if _, screen := d.call(types("n"), "my_write_file", `{"path":"wide.txt","content":"b\n"}`); !strings.Contains(screen, "\n- a␍\n+ b␍\n") {
		t.Errorf("the diff of a file in UTF-16 is:\n%s", screen)
	}

	_, screen := d.call(types("m", "n"), "my_write_file", fmt.Sprintf(`{"path":"sub/new.txt","content":%q}`, strings.Repeat("x\n", 99)+"last\n"))
	first, rest, _ := strings.Cut(screen, "NOT SHOWN: 41 more rows of the diff. Answer m to see them.\nAllow this call? [y/N/a/m] ")
	if !strings.Contains(first, "creates the file (lines: +100 -0)") || strings.Count(screen, "+ x\n") != 99 || !strings.HasSuffix(rest, "+ last\nAllow this call? [y/N/a] ") {
		t.Errorf("a long diff is shown as:\n%s", screen)
	}
	if _, err := os.Stat(d.path("sub")); err == nil {
		t.Error("the preview has made a folder")
	}
}

func TestTheArgumentsAreShownWhereADiffWouldLeakOrMislead(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	const secret = "sk-4f9a8b7c6d5e4f3a2b1c"
	d.host.MaskSecret("KEY", secret)
	for name, content := range map[string]string{
		"control.txt": "key=private\n", ".env": "key=private\n", "holds.txt": "key=" + secret + " private\n", "latin.txt": "key=private \xe9\n",
		"binary": "key=private\x00", "large.txt": "key=private" + strings.Repeat("\n", 1<<20),
	} {
		writeFile(t, d.path(name), content)
		for tool, arguments := range map[string]string{"my_edit_file": `"old_text":"key=","new_text":"fresh"`, "my_write_file": `"content":"fresh"`} {
			_, screen := d.call(types("n"), tool, fmt.Sprintf(`{"path":%q,%s}`, name, arguments))
			if diffed := name == "control.txt"; strings.Contains(screen, "private") != diffed || strings.Contains(screen, `"fresh"`) == diffed {
				t.Errorf("%s of %s shows:\n%s", tool, name, screen)
			}
		}
	}
}

func TestAnEditIsShownAgainIfItsFileChangesMeanwhile(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	writeFile(t, d.path("a.txt"), "old\n")
	person := types("y", "n")
	person.beforeAnswer = func() { writeFile(t, d.path("a.txt"), "my own work\n") }
	res, screen := d.call(person, "my_write_file", `{"path":"a.txt","content":"new\n"}`)
	if !res.IsError || !strings.Contains(screen, "- my own work\n") || readFile(t, d.path("a.txt")) != "my own work\n" {
		t.Errorf("the result is %+v, after:\n%s", res, screen)
	}

	person = types("y", "y", "y", "y")
	person.beforeAnswer = func() { writeFile(t, d.path("a.txt"), fmt.Sprint(len(person.answers))) }
	if res, _ := d.call(person, "my_write_file", `{"path":"a.txt","content":"new\n"}`); !strings.Contains(res.Content, "each of the 3 times") {
		t.Errorf("a file that keeps changing gives %+v", res)
	}
}

func TestTheAnswerAIsGivenOnceForCallsThatWaitTogether(t *testing.T) {
	t.Parallel()
	const script = `{"code":"await Promise.all([...'abcd'].map(path => tools.my_write_file({path, content: path})))"}`
	if res, screen := newDesk(t).call(types("a"), "run_code", script); res.IsError || strings.Count(screen, "Allow this call?") != 1 {
		t.Errorf("the result is %+v, after:\n%s", res, screen)
	}
}
