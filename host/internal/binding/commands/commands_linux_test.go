package commands_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/bundler"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/gittest"
	"github.com/frockhost/frockhost/sdk"
)

func TestRun(t *testing.T) {
	needViews(t)
	const token = "canary-4f9a1c"
	t.Setenv("COMMANDS_TOKEN", token)
	s := newSite(t, compose(`fixed: {argv: [echo, hi]}, each: {argv: [printf, "<%s>"], args: true}`,
		"    env: {TOKEN: '${secret:token}'}\nsecrets: {token: {env: COMMANDS_TOKEN}}"))
	run := s.Start().Run(nil)
	call := func(in input) hosttest.Result { return run.Call("run_command", in) }

	hosttest.Contains(t, run.Call("list_commands", "{}").OK(), `fixed: runs ["echo" "hi"], takes no args`, `sh: runs ["sh" "-c"], adds args`)
	call(input{Name: "fixed"}).Is("exit code 0\nhi\n")
	call(input{"each", []string{"a b", "", "$HOME;*", "é\n"}}).Is("exit code 0\n<a b><><$HOME;*><é\n>")
	call(sh("echo out; echo err >&2; cat; exit 3")).Fails(sdk.KindRecoverable, "exit code 3\nout\nerr\n")
	call(sh(`echo "$TOKEN ${#TOKEN} [$COMMANDS_TOKEN]"`)).Is("exit code 0\n[secret:token] 13 []\n")
	if got := call(sh("seq 200000")).OK(); len(got) > 33<<10 || !strings.HasPrefix(got, "exit code 0\n1\n2\n") || !strings.HasSuffix(got, "\n200000\n") {
		t.Errorf("long output became %d bytes: %.40q", len(got), got)
	}

	call(sh("echo made > made.txt")).OK()
	hosttest.Contains(t, string(s.Read("made.txt")), "made")
	call(sh("echo >> frockhost.yaml")).Fails(sdk.KindRecoverable, "frockhost.yaml")

	call(input{Name: "rm"}).Fails(sdk.KindRecoverable, `no command "rm"`, "fixed", "each")
	call(input{"fixed", []string{"more"}}).Fails(sdk.KindRecoverable, "takes no arguments")
	call(sh("echo \x00")).Fails(sdk.KindRecoverable, "NUL")
	call(sh("echo "+token)).Fails(sdk.KindRecoverable, "holds a secret")
	call(sh(strings.Repeat("#", 120<<10))).OK()
	call(sh(strings.Repeat("#", 120<<10+1))).Fails(sdk.KindRecoverable, "over the limit")
}

func TestAMissingProgramFailsAtResolve(t *testing.T) {
	t.Parallel()
	s := newSite(t, compose("", ""))
	s.Lock()
	s.Compose(compose("lost: {argv: [no-such-program]}", ""))
	hosttest.Contains(t, fmt.Sprintf("%+v", s.Verify()), "resolve", "no-such-program")
}

func TestWrittenLimitsHold(t *testing.T) {
	t.Parallel()
	run := newSite(t, compose("", "  limits: {cpu: 500ms}")).Start().Run(nil)
	run.Call("run_command", sh("while :; do :; done")).Fails(sdk.KindRecoverable, "stopped:", "500ms")
}

func TestFourRunAtOnce(t *testing.T) {
	needViews(t)
	t.Parallel()
	s := newSite(t, compose("late: {argv: [touch, late], deadline: 50ms}", ""))
	run := s.Start().Run(nil)
	var results []<-chan hosttest.Result
	for i := range 4 {
		results = append(results, run.Go(t.Context(), "run_command", sh(fmt.Sprintf(": > up%d; until [ -e stop ]; do sleep 0.05; done", i))))
	}
	hosttest.Eventually(t, "four run", func() bool {
		up, _ := filepath.Glob(s.Path("up?"))
		return len(up) == 4
	})
	run.Call("run_command", input{Name: "late"}).Fails(sdk.KindRecoverable, "nothing was run")
	results = append(results, run.Go(t.Context(), "run_command", sh("test -e stop")))
	s.Write("stop", nil)
	for _, result := range results {
		(<-result).OK()
	}
}

func TestTheHomeLastsAndLinksWhatIsRead(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	must(t, os.MkdirAll(user+"/go/pkg/mod", 0o755))
	must(t, os.WriteFile(user+"/go/pkg/mod/m", []byte("module"), 0o644))
	s := newSite(t, compose("mod: {argv: [sh, -c, 'cat ~/go/pkg/mod/m'], read: [~/go/pkg/mod]}", ""))
	first := s.Start()
	run := first.Run(nil)
	run.Call("run_command", input{Name: "mod"}).Is("exit code 0\nmodule")
	run.Call("run_command", sh("cat ~/go/pkg/mod/m")).Fails(sdk.KindRecoverable, "exit code 1")
	run.Call("run_command", sh("echo warm > ~/cache")).OK()
	must(t, first.Close())
	s.Open().Run(nil).Call("run_command", sh("cat ~/cache")).Is("exit code 0\nwarm\n")
}

func TestTheHomeOutlastsAChangeOfWhatIsRead(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	must(t, os.MkdirAll(user+"/lib", 0o755))
	must(t, os.WriteFile(user+"/lib/m", []byte("the user's"), 0o644))
	plain, reading := compose("", ""), compose("lib: {argv: [sh, -c, 'cat ~/note ~/lib/m'], read: [~/lib]}", "")
	s := newSite(t, plain)
	s.Start().Run(nil).Call("run_command", sh("mkdir ~/lib; printf 'its own' >~/lib/m; printf 'kept, ' >~/note")).OK()
	s.Compose(reading)
	s.Start().Run(nil).Call("run_command", input{Name: "lib"}).Is("exit code 0\nkept, the user's")
	s.Compose(plain)
	s.Start().Run(nil).Call("run_command", sh("cat ~/note ~/lib/m")).Is("exit code 0\nkept, its own")
}

func TestAHomeThatHasItsLinksInItsNameIsFound(t *testing.T) {
	s := newSite(t, compose("", ""))
	run := s.Start().Run(nil)
	run.Call("run_command", sh("printf warm >~/cache")).OK()
	marks, _ := filepath.Glob(s.Path(".frockhost/homes/*.used"))
	home := strings.TrimSuffix(marks[0], ".used")
	// Release 0.1.0 added eight hex digits to the name of a commands' home folder if that folder held links into
	// the user's home.
	must(t, os.Rename(home, home+"-0123abcd"))
	must(t, os.Rename(marks[0], home+"-0123abcd.used"))
	run.Call("run_command", sh("cat ~/cache")).Is("exit code 0\nwarm")
}

func TestChecksHaveAHomeOfTheirOwn(t *testing.T) {
	s := newSite(t, compose("", `checks: [{call: run_command, args: {name: sh, args: ["test ! -e ~/cache && printf checked >~/cache"]}, expect: {contains: "exit code 0"}}]`))
	run := s.Start().Run(nil)
	run.Call("run_command", sh("printf warm >~/cache")).OK()
	if report := s.Verify(); !report.OK {
		t.Errorf("the check saw the home: %+v", report.Checks)
	}
	run.Call("run_command", sh("cat ~/cache")).Is("exit code 0\nwarm")
}

func TestGCRemovesAHomeThatIsOldAndIdle(t *testing.T) {
	needViews(t)
	s := newSite(t, compose("", ""))
	run := s.Start().Run(nil)
	state, err := host.OpenState(s.File, &s.Options)
	must(t, err)
	defer state.Close()
	removes := func(want int, opts host.GCOptions) {
		t.Helper()
		report, err := state.GC(t.Context(), &opts)
		must(t, err)
		if report.Homes != want {
			t.Errorf("gc with %+v removed %d homes, want %d", opts, report.Homes, want)
		}
	}
	s.Write(".frockhost/homes/me@work/notes", []byte("no command's"))

	running := run.Go(t.Context(), "run_command", sh("mkdir ~/d; echo warm >~/d/cache; chmod 500 ~/d; : >begun; until [ -e end ]; do sleep 0.01; done"))
	hosttest.Eventually(t, "the command has begun", func() bool { _, err := os.Stat(s.Path("begun")); return err == nil })
	removes(0, host.GCOptions{OlderThan: 1})
	s.Write("end", nil)
	(<-running).OK()

	removes(0, host.GCOptions{})
	removes(0, host.GCOptions{OlderThan: time.Hour})
	removes(1, host.GCOptions{OlderThan: 1, DryRun: true})
	run.Call("run_command", sh("cat ~/d/cache")).Is("exit code 0\nwarm\n")
	removes(1, host.GCOptions{OlderThan: 1})
	removes(0, host.GCOptions{OlderThan: 1})
	run.Call("run_command", sh("test ! -e ~/d && : >~/new")).OK()
	s.Read(".frockhost/homes/me@work/notes")
}

func TestSubagentsKeepToTheirIsolation(t *testing.T) {
	// The model gives a sub-agent its script as its goal, and ends each agent with the result of its one tool
	// call.
	obedient := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		if last := req.Messages[len(req.Messages)-1]; last.Result != nil {
			return hosttest.Say(last.Result.Content), nil
		}
		if name, script, ok := strings.Cut(req.Messages[0].Text, ": "); ok {
			return hosttest.Use(model.Call{Name: agent.SpawnTool, Arguments: fmt.Sprintf(`{"agent":%q,"goal":%q}`, name, script)}), nil
		}
		return hosttest.Use(model.Call{Name: "run_command", Arguments: fmt.Sprintf(`{"name":"sh","args":[%q]}`, req.Messages[0].Text)}), nil
	})
	s := newSite(t, compose("", "agent: {model: {provider: fake, name: x}, subagents: {same: {}, reader: {isolation: read_only}, copy: {isolation: worktree}}}")).WithModel(obedient)
	s.Write("file", []byte("old"))
	s.Lock()
	gittest.Init(t, s.Dir).Commit()
	h := s.Open()
	ask := func(prompt string) string {
		t.Helper()
		session, err := agent.Open(t.Context(), h.Host, nil)
		must(t, err)
		defer session.Close()
		outcome, err := session.Run(t.Context(), prompt)
		must(t, err)
		return outcome.Text
	}
	const (
		write = "printf new | tee file ~/cache && mkdir -p ~/mod/a && chmod 555 ~/mod"
		read  = "cat file ~/cache"
	)
	ask("printf warm > ~/cache")
	hosttest.Contains(t, ask("reader: "+write), "read-only")
	hosttest.Contains(t, ask("copy: "+write), `exit code 0\nnew`, `"branch"`)
	hosttest.Contains(t, ask(read), "oldwarm")
	if left, _ := filepath.Glob(s.Path(".frockhost/*/frockhost-*")); len(left) > 0 {
		t.Errorf("the worktree has left %q", left)
	}
	ask("same: printf new | tee file ~/cache")
	hosttest.Contains(t, ask(read), "newnew")
}

func TestFromJavaScript(t *testing.T) {
	t.Parallel()
	s := newSite(t, "packages: [{source: ./p, grants: {commands: {sh: {argv: [sh, -c], args: true, deadline: 1m}}}}]")
	s.Options.Bundler = bundler.Build
	s.Write("p/frock.json", []byte(`{"schemaVersion": 1, "id": "p", "version": "1.0.0", "runtime": {"kind": "js", "entry": "index.js"},
		"permissions": ["commands"], "tools": [{"name": "go", "inputSchema": {"type": "object"}},
		{"name": "peek", "inputSchema": {"type": "object"}, "readOnly": true}]}`))
	s.Write("p/index.js", []byte(`
		const inputSchema = {type: "object"}
		const run = async (_, ctx) => [await ctx.commands.list(), await ctx.commands.run("sh", ["echo hi; exit 4"]).catch(e => e.code)]
		export default {id: "p", version: "1.0.0", tools: {go: {inputSchema, run}, peek: {inputSchema, run, readOnly: true}}}`))
	run := s.Start().Run(nil)
	const list = `[[{"name":"sh","argv":["sh","-c"],"takesArgs":true,"deadlineMs":60000}],`
	run.Call("go", "{}").Is(list + `{"exitCode":4,"output":"hi\n","omitted":0}]`)
	run.Call("peek", "{}").Is(list + `"denied"]`)
}
