package python_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/sdk"
)

func TestMain(m *testing.M) {
	host.Main(host.Builtin{Manifest: code.Manifest, Main: code.Main})
	goleak.VerifyTestMain(m)
}

// newSite returns a composition whose builtin:code runs these languages, with limits in YAML.
func newSite(t *testing.T, languages, limits string) *hosttest.Site {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil && strings.Contains(languages, "py") {
		t.Skip("Python cells need python3")
	}
	return hosttest.New(t, fmt.Sprintf(`packages:
  - {source: "builtin:code", config: {languages: [%s]}, limits: {%s}, grants: {tools: [run_code, echo, "get-*", broken, shot, rows, gate, forbidden]}}
policy: {rules: [{tool: forbidden, action: deny}]}`, languages, limits))
}

// open serves a site without locking it first, which would start its processes twice.
func open(site *hosttest.Site) *hosttest.Host {
	site.Options.Dev = true
	return site.Open()
}

func confined() bool { return host.ProbeSandbox(host.SandboxRequired).Enforced }

// A session runs scripts in one language, with a state of its own.
type session struct {
	*hosttest.Run
	t        *testing.T
	language string
	// Each call of the tool "gate" sends on entered, and then waits until opened is closed.
	entered, opened chan struct{}
}

func newSession(t *testing.T, h *hosttest.Host, language string) *session {
	s := &session{t: t, language: language, entered: make(chan struct{}, 100), opened: make(chan struct{})}
	gives := func(name string, result sdk.Result, attachments ...sdk.Attachment) host.LocalTool {
		return host.LocalTool{Tool: hosttest.Tool(name), Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
			own := result
			own.Attachments = slices.Clone(attachments)
			return &own, nil
		}}
	}
	s.Run = h.For(t).Run(&host.RunOptions{Tools: []host.LocalTool{
		{Tool: hosttest.Tool("echo"), Handler: func(_ context.Context, arguments json.RawMessage) (*sdk.Result, error) {
			return &sdk.Result{Content: string(arguments), IsJSON: true}, nil
		}},
		{Tool: hosttest.Tool("gate"), Handler: s.gate},
		gives("get-text", sdk.Result{Content: "12"}), gives("forbidden", sdk.Result{}), gives("ungranted", sdk.Result{}),
		gives("broken", *sdk.ErrorResult(sdk.KindFatal, "no luck"), sdk.Attachment{MediaType: "image/png", Data: []byte{1}}),
		gives("shot", sdk.Result{Content: "a picture"}, sdk.Attachment{MediaType: "image/png", Data: []byte{137, 0}}),
		gives("rows", sdk.Result{Content: "[1]", IsJSON: true}, sdk.Attachment{MediaType: "text/plain", Data: []byte("1 of 9 rows")}),
	}})
	return s
}

func (s *session) gate(ctx context.Context, _ json.RawMessage) (*sdk.Result, error) {
	s.entered <- struct{}{}
	select {
	case <-s.opened:
		return &sdk.Result{Content: "through"}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A step is one script, in each language that it has a form in, with what it must give.
type step struct {
	js, py string
	reset  bool

	// result is the script's result, as JSON. It is checked if it is set, and so are logs.
	result string
	logs   []string
	// fails is part of the script's error, which must have this line and kind.
	fails string
	line  int
	kind  sdk.ErrorKind
	// killed is part of the error of a script that gives no answer.
	killed string
}

func (st step) in(language string) string {
	if language == "py" {
		return st.py
	}
	return st.js
}

// begin starts a step, and returns the function that waits for it and checks it.
func (s *session) begin(st step) (finish func() wire.ScriptOutput) {
	code := st.in(s.language)
	done := s.Go(s.t.Context(), "run_code", map[string]any{"language": s.language, "code": code, "reset": st.reset})
	return func() (out wire.ScriptOutput) {
		s.t.Helper()
		res := <-done
		if st.killed != "" {
			res.Fails(sdk.KindOutcomeUnknown, st.killed)
		} else if json.Unmarshal([]byte(res.Content), &out) != nil || res.IsError != (out.Error != nil) || !st.isMetBy(out) {
			s.t.Errorf("%.300s\n got %.600s\nwant %+v", code, res.Content, st.wanted())
		}
		return out
	}
}

func (s *session) do(st step) wire.ScriptOutput {
	s.t.Helper()
	return s.begin(st)()
}

func (st step) wanted() step {
	st.js, st.py = "", ""
	return st
}

func (st step) isMetBy(out wire.ScriptOutput) bool {
	switch e := out.Error; {
	case st.result != "" && string(out.Result) != st.result, st.logs != nil && !slices.Equal(out.Logs, st.logs):
		return false
	case e == nil:
		return st.fails == ""
	default:
		return st.fails != "" && strings.Contains(e.Message, st.fails) && e.Line == st.line && e.Kind == string(st.kind)
	}
}

// A scenario is steps that run one after another in one session, or else a function for what steps cannot say.
type scenario struct {
	name  string
	steps []step
	run   func(*testing.T, *session)
}

// play runs each scenario in each of the languages.
func play(t *testing.T, h *hosttest.Host, scenarios []scenario, languages ...string) {
	for _, sc := range scenarios {
		for _, language := range languages {
			t.Run(sc.name+"/"+language, func(t *testing.T) {
				s := newSession(t, h, language)
				for _, st := range sc.steps {
					if st.in(language) != "" {
						s.do(st)
					}
				}
				if sc.run != nil {
					sc.run(t, s)
				}
			})
		}
	}
}
