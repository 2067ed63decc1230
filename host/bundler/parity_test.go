package bundler_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// A step is a call to a tool, and the result that it must have, as [show] formats it. A want that starts with
// ~ need only be a part of the result.
type step struct {
	tool string
	in   input
	want string
}

func act(do, text, more, want string) step {
	return step{"act", input{Do: do, Text: text, More: more}, want}
}

func hooked(hook, do, want string) step {
	return step{"act", input{Do: do, Text: "hi", Hook: hook}, want}
}

const (
	denied   = "error: denied"
	conflict = "error: conflict"
	notFound = "error: not_found"
)

// lookArguments are the arguments of the fake model's call. They hold a number that JavaScript would round.
const lookArguments = `{"do":"say","text":"seen","n":12345678901234567891}`

// table holds the cases that a Go package and its JavaScript twin must pass alike. Each row gets a run of its
// own, and has either steps, a prompt for the agent, or a check function.
var table = []struct {
	name  string
	steps []step
	// For a row with a prompt, want holds parts of the run's transcript, and failure is a part of the message
	// with which a hook must fail.
	prompt, failure string
	want            []string
	check           func(*testing.T, *stage, *hosttest.Run)
}{
	{name: "results", steps: []step{
		act("say", "déjà <vu> 🙂", "", "déjà <vu> 🙂"), act("nothing", "", "", ""),
		act("json", "<é>", "", `json {"list":[1,null],"text":"<é>"}`), act("attach", "see", "", "see [image/png 00ff80]"),
	}},
	{name: "errors", steps: []step{act("fail", "no", "", "recoverable: no"), act("fatal", "never", "", "fatal: never"), act("refuse", "nor", "", "fatal: nor")}},
	{name: "admission", steps: []step{{"nightly", input{Do: "json"}, "~governance_denied: "}}},
	{name: "start and config", steps: []step{act("config", "", "", "HELLO hello")}},
	{name: "origin", check: func(_ *testing.T, _ *stage, run *hosttest.Run) {
		run.Call("act", input{Do: "origin"}).Is(run.SessionID() + " " + run.GenerationID() + " 0 false")
	}},
	{name: "log", check: func(t *testing.T, s *stage, run *hosttest.Run) {
		run.Call("act", input{Do: "log", Text: "look out"}).OK()
		hosttest.Eventually(t, "the record is logged", func() bool { return strings.Contains(s.site.Log(), "look out") })
		hosttest.Contains(t, s.site.Log(), "[WARN]", "answer=42")
	}},
	{name: "cancellation", check: func(t *testing.T, s *stage, run *hosttest.Run) {
		ctx, cancel := context.WithCancel(t.Context())
		result := run.Go(ctx, "act", input{Do: "hang"})
		s.heard(t, "hanging")
		cancel()
		(<-result).Fails(sdk.KindOutcomeUnknown)
		run.Call("act", input{Do: "cancellation"}).Is("cancelled")
	}},
	{name: "calls overlap", check: func(t *testing.T, s *stage, run *hosttest.Run) {
		result := run.Go(t.Context(), "act", input{Do: "wait"})
		s.heard(t, "waiting")
		run.Call("act", input{Do: "open", Text: "through"}).OK()
		(<-result).Is("through")
	}},
	{name: "a context ends with its call", steps: []step{act("keep", "", "", ""), act("reuse", "", "", "error: unavailable"), act("get", "late", "", "none")}},

	{name: "bindings", steps: []step{
		act("bindings", "", "", "http=true model=true notify=true schedule=true secrets=true store=true tcp=true tools=true workspace=true"),
	}},
	{name: "workspace", steps: []step{
		act("roots", "", "", "@1 files true"), act("read", "a", "", notFound), act("write", "a", "abcé", ""), act("write", "d/empty", "", ""),
		act("read", "a", "", "abcé"), act("read", "d/empty", "", ""), act("slice", "a", "", "bc"), act("stat", "a", "", "a 5 true"),
		act("list", ".", "", "a:false d:true"), act("create", "a", "", conflict), act("create", "b", "", ""),
		act("replace", "b", "old", conflict), act("replace", "b", "new", ""), act("remove", "b", "new", conflict),
		act("remove", "b", "replaced", ""), act("stat", "b", "", notFound), act("write", "x.env", "", denied),
		{"look", input{Do: "write", Text: "a"}, denied}, {"look", input{Do: "read", Text: "a"}, "abcé"},
	}},
	{name: "http", steps: []step{
		act("fetch", "/echo", "", "200 yes /echo GET "), act("fetch", "/echo", "é", "200 yes /echo POST é"),
		act("fetch", "/moved", "", "200 yes /echo GET "), act("stay", "/moved", "", "302"), act("fetch", "/absent", "", "~404 "),
		{"look", input{Do: "fetch", Text: "/echo", More: "x"}, denied},
	}},
	{name: "tcp", steps: []step{act("dial", "web", "", denied), act("dial", "echo", "", ""), act("exchange", "in order é", "", "in order é")}},
	{name: "secrets", steps: []step{act("secret", "key", "", "12"), act("secret", "other", "", denied)}},
	{name: "store", steps: []step{
		act("get", "k/a", "", "none"), act("set", "k/a", "é", ""), act("set", "k/b", "", ""), act("get", "k/a", "", "é"), act("get", "k/b", "", ""),
		act("swap", "k/b", "", conflict), act("swap", "k/a", "x", conflict), act("swap", "k/a", "é", ""), act("swap", "k/c", "", ""),
		act("delete", "k/c", "", ""), act("entries", "k/", "", "k/a=swapped k/b="), act("entries", "z", "", ""), act("binary", "", "", "[0 255]"),
		{"look", input{Do: "set", Text: "k/a"}, denied},
	}},
	{name: "tools", steps: []step{
		act("tools", "", "", "look:true"), act("call", "look", "attach", "inner [image/png 00ff80]"),
		act("call", "look", "json", `json {"list":[1,null],"text":"inner"}`), act("call", "look", "fatal", "fatal: inner"),
		act("call", "act", "say", "~denied"),
	}},
	{name: "model", steps: []step{act("complete", "why?", "", "Be brief. why? 9")}},
	{name: "notify", check: func(t *testing.T, s *stage, run *hosttest.Run) {
		run.Call("look", input{Do: "notify", Text: "psst"}).Is(denied)
		run.Call("act", input{Do: "notify", Text: "hello"}).Is("")
		s.heard(t, "hello")
	}},
	{name: "schedule", steps: []step{
		act("schedule", "look", "", ""), act("schedules", "", "", "look say 48 3600000"),
		act("unschedule", "", "", ""), act("schedules", "", "", ""), act("unschedule", "", "", notFound),
	}},

	{name: "pre-execute", steps: []step{
		hooked("deny", "say", "~no act"), act("set", "reason", "remembered", ""), hooked("stored", "say", "~remembered"),
		hooked("tamper", "say", "~hook_failed: "), hooked("throw", "say", "~hook_failed: "),
	}},
	{name: "post-execute", steps: []step{
		hooked("shout", "attach", "HI [image/png 00ff80]"), hooked("paint", "attach", "hi [image/png 07ff80]"),
		hooked("spoil", "say", "recoverable: spoilt"), hooked("mend", "fail", "~hook_failed: "),
	}},
	{name: "no hook acts", prompt: "plain", want: []string{"system: Be careful.\ntools: act (Acts.) look (Looks.)\nuser: plain\n", "tool: seen\ncompleted after 2"}},
	{name: "pre-step edits", prompt: "inputs", want: []string{"user: inputs\nuser: step 1\n", "user: step 2\n"}},
	{name: "pre-step rejects", prompt: "reject", want: []string{"blocked after 0", "not today"}},
	{name: "system-prompt", prompt: "system", want: []string{"system: Be bold.\n\nBe kind.\n"}},
	{name: "message-window edits", prompt: "window", want: []string{"assistant: " + lookArguments + "\ntool: hidden\ncompleted"}},
	{name: "message-window parts a call", prompt: "part", want: []string{"after 1"}, failure: "parted from its result"},
	{name: "tool-exposure hides", prompt: "hide", want: []string{"tools: look (Peers.)\n"}},
	{name: "tool-exposure invents", prompt: "invent", want: []string{"after 0"}, failure: "invented"},
	{name: "step-continuation stops", prompt: "stop", want: []string{"after 1"}},
	{name: "step-continuation goes on", prompt: "more", want: []string{"user: after done\ncompleted after 3"}},
}

func TestGoAndJavaScriptAlike(t *testing.T) {
	for language, source := range map[string]string{"go": "builtin:twin", "js": "./js"} {
		t.Run(language, func(t *testing.T) {
			s := newStage(t, source)
			for _, row := range table {
				t.Run(row.name, func(t *testing.T) {
					h := s.host.For(t)
					switch {
					case row.check != nil:
						row.check(t, s, h.Run(nil))
					case row.prompt != "":
						s.play(t, row.prompt, row.failure, row.want)
					default:
						follow(t, h.Run(nil), row.steps)
					}
				})
			}
		})
	}
}

func follow(t *testing.T, run *hosttest.Run, steps []step) {
	t.Helper()
	for _, s := range steps {
		got := show(run.Call(s.tool, s.in).Result)
		if part, ok := strings.CutPrefix(s.want, "~"); got != s.want && (!ok || !strings.Contains(got, part)) {
			t.Errorf("%s %+v: got %q, want %q", s.tool, s.in, got, s.want)
		}
	}
}

func show(res sdk.Result) string {
	text := res.Content
	if res.IsJSON {
		text = "json " + text
	}
	if res.IsError {
		text = fmt.Sprint(res.ErrorKind, ": ", text)
	}
	for _, a := range res.Attachments {
		text += fmt.Sprintf(" [%s %x]", a.MediaType, a.Data)
	}
	return text
}

// A stage is a host with either the Go package or its JavaScript twin, which is granted every binding.
type stage struct {
	site     *hosttest.Site
	host     *hosttest.Host
	model    *hosttest.Model
	messages chan string
}

func newStage(t *testing.T, source string) *stage {
	web, echo := serveHTTP(t), serveEcho(t)
	s := &stage{model: hosttest.ModelFunc(answer), messages: make(chan string, 10)}
	s.site = jsSite(t, fmt.Sprintf(`
agent: {model: {provider: fake, name: x}, system: Be careful.}
secrets: {key: {file: key.txt}}
packages:
- source: %s
  config: {greeting: hello, url: "http://%[2]s", web: %[2]q, echo: %[3]q}
  hooks: {onFailure: block}
  grants:
    workspace: [{path: ./files, access: write, exclude: ["*.env"]}]
    http: [{host: %[2]q, methods: [GET, POST]}]
    tcp: [%[3]q]
    secrets: [key]
    tools: [look]
    store: true
    model: true
    notify: true
    schedule: true`, source, web, echo), twinManifest(), readFile(t, "testdata/index.ts")).WithModel(s.model)
	s.site.Write("key.txt", []byte("twelve-bytes"))
	s.site.Write("files/a.env", nil)
	s.host = s.site.Start()
	t.Cleanup(s.host.Subscribe(func(n host.Notice) {
		if n.Kind == host.NoticeMessage {
			s.messages <- n.Text
		}
	}))
	return s
}

func (s *stage) heard(t *testing.T, want string) {
	t.Helper()
	hosttest.Eventually(t, "the user is notified", func() bool { return len(s.messages) > 0 })
	if got := <-s.messages; got != want {
		t.Errorf("the user was told %q, want %q", got, want)
	}
}

// answer is the fake model. It calls the tool look in a run's first step, and then says "done". To a plugin's
// own request it replies with that request's prompt.
func answer(_ context.Context, req *model.Request) (*model.Reply, error) {
	switch {
	case req.Purpose != "":
		return hosttest.Say(fmt.Sprintf("%s %s %d", req.System, req.Messages[0].Text, req.MaxTokens)), nil
	case req.Turn == 0:
		return hosttest.Use(model.Call{Name: "look", Arguments: lookArguments}), nil
	}
	return hosttest.Say("done"), nil
}

// play runs the agent on a prompt, and checks the transcript, which is the model's last request and how the
// run ended.
func (s *stage) play(t *testing.T, prompt, failure string, want []string) {
	t.Helper()
	asked, failed := len(s.model.Requests()), len(s.site.Failures())
	session, err := agent.Open(t.Context(), s.host.Host, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	outcome, err := session.Run(t.Context(), prompt)
	if err != nil {
		t.Fatal(err)
	}
	var transcript strings.Builder
	requests := s.model.Requests()[asked:]
	if len(requests) > 0 {
		last := requests[len(requests)-1]
		fmt.Fprintf(&transcript, "system: %s\ntools: %s\n", last.System, join(last.Tools, func(t sdk.Tool) string { return t.Name + " (" + t.Description + ")" }))
		for _, m := range last.Messages {
			text := m.Text + join(m.Calls, func(c sdk.Call) string { return string(c.Arguments) })
			if m.Result != nil {
				text = show(*m.Result)
			}
			fmt.Fprintf(&transcript, "%s: %s\n", m.Role, text)
		}
	}
	fmt.Fprintf(&transcript, "%s after %d %s", outcome.Reason, len(requests), outcome.Error)
	hosttest.Contains(t, transcript.String(), want...)

	failures := s.site.Failures()[failed:]
	if (failure == "") != (len(failures) == 0) || slices.ContainsFunc(failures, func(f host.StoredFailure) bool { return !strings.Contains(f.Message, failure) }) {
		t.Errorf("got the failures %+v, want %q", failures, failure)
	}
}

func serveHTTP(t *testing.T) (address string) {
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusFound))
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Told", r.Header.Get("X-Asked"))
		fmt.Fprintf(w, "%s %s", r.Method, body)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// serveEcho starts a TCP server that sends back what it receives on one connection.
func serveEcho(t *testing.T) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn) // A failed copy shows in the test, which checks what comes back.
		}
	}()
	return l.Addr().String()
}
