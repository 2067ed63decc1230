package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

// newAgentProject returns a project with the test plugin "probe", and a scripted model that gives replies.
func newAgentProject(t *testing.T, replies string) project {
	t.Helper()
	p := newProject(t)
	file := filepath.Join(p.dir, "frockhost.yaml")
	writeFile(t, file, "{agent: {model: {provider: script, script: replies.yaml}}, "+readFile(t, file)[1:])
	writeFile(t, filepath.Join(p.dir, "replies.yaml"), replies)
	return p
}

// expect runs a command to its end, and returns all that it printed.
func (p project) expect(code int, want string, args ...string) string {
	p.t.Helper()
	out, err := p.command(args...).CombinedOutput()
	if exitCode(err) != code || !strings.Contains(string(out), want) {
		p.t.Fatalf("%s: %v, want exit code %d and %q:\n%s", args, err, code, want, out)
	}
	return string(out)
}

func TestResumeAfterSIGKILL(t *testing.T) {
	t.Parallel()
	p := project{t, t.TempDir(), t.TempDir()}
	writeFile(t, filepath.Join(p.dir, "frockhost.yaml"), `
version: 1
packages: [{source: "builtin:files", grants: {workspace: [{path: ., access: write}]}}]
agent: {model: {provider: script, script: replies.yaml}}
`)
	const edit = "replies:\n- calls: [{tool: edit_file, args: {path: tally, old_text: I, new_text: I+1}}]\n"
	tally, replies := filepath.Join(p.dir, "tally"), filepath.Join(p.dir, "replies.yaml")
	writeFile(t, tally, "I")
	writeFile(t, replies, edit+"- {text: Slow"+strings.Repeat(".", 2000)+", pace: 5}")
	p.expect(exitOK, "", "lock")

	cmd := p.command("run", "--session", "s", "Count")
	text, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.start(cmd)
	readUntil(t, text, "Slow")
	p.expect(exitFailed, fmt.Sprint(cmd.Process.Pid), "resume", "s")
	p.expect(exitOK, "open, running", "sessions")
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); exitCode(err) != -1 {
		t.Fatalf("the run ended by itself: %v", err)
	}

	writeFile(t, replies, edit+"- Counted.")
	p.expect(exitOK, "cut off; to finish it: frockhost resume s", "sessions")
	p.expect(exitFailed, "To finish the run: frockhost resume s", "run", "--session", "s", "More")
	p.expect(exitOK, "Counted.\ncompleted in 2 steps", "resume", "last")
	if got := readFile(t, tally); got != "I+1" {
		t.Errorf("the tally is %q: the edit must run once", got)
	}
	if log := p.expect(exitOK, "resumed", "log", "s"); strings.Count(log, "call edit_file") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestCtrlCEndsARun(t *testing.T) {
	t.Parallel()
	p := newAgentProject(t, "replies: [{calls: [{tool: fail, args: {text: approved}}, {tool: wait}]}]")
	cmd := p.command("run", "--json", "Go")
	person := p.onTerminal(cmd)
	readUntil(t, person, "[y/N/a] ")
	fmt.Fprint(person, "y\n")
	readUntil(t, person, "call wait")
	fmt.Fprint(person, "\x03")
	readUntil(t, person, `"reason": "user_abort"`)
	p.finish(cmd, exitFailed)
}

// A byteReader reads one byte at a time, so that readUntil does not consume output that a later call waits for.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:1]) }

func TestChat(t *testing.T) {
	t.Parallel()
	p := newAgentProject(t, `
replies:
  - calls: [{tool: fail, args: {text: abandoned}}]
  - calls: [{tool: fail, args: {text: approved}}]
  - Second answer.
  - calls: [{tool: fail, args: {text: unasked}}]
  - Third answer.
`)
	cmd := p.command("run", "--session", "s")
	person := p.onTerminal(cmd)
	after := func(shown, keys string) string {
		t.Helper()
		seen := readUntil(t, byteReader{person}, shown)
		fmt.Fprint(person, keys)
		return seen
	}

	// Ctrl-C at an approval question returns to the chat's prompt, and the abandoned question takes no later
	// key.
	after("> ", "frst\x1b[D\x1b[D\x1b[Di\r")
	after("[y/N/a] ", "\x03")
	after("user_abort", "")
	after("> ", "see \x1b[200~two\r\nlines\x1b[201~\r")
	after("[y/N/a] ", "y\n")
	after(": approved", "")
	after("Second answer.", "")

	// Each run of a chat reloads the composition, so this edit applies to the next prompt.
	file := filepath.Join(p.dir, "frockhost.yaml")
	writeFile(t, file, strings.Replace(readFile(t, file), "action: ask", "action: allow", 1))
	after("> ", "\x1b[A\r")
	after(": unasked", "")
	after("> ", "\x04")
	after("frockhost run --session s", "")
	p.finish(cmd, exitOK)

	log := p.expect(exitOK, `"prompt":"first"`, "log", "s", "--json")
	if n := strings.Count(log, `"prompt":"see two\nlines"`); n != 2 {
		t.Errorf("the pasted prompt, and its recall, are logged %d times:\n%s", n, log)
	}
}
