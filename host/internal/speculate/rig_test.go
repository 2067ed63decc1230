package speculate_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

const (
	filesPackage = ", {source: builtin:files, grants: {workspace: [{path: ./w, access: write}]}}"
	probePackage = ", {source: builtin:probe, grants: {store: true, tools: ['*'], workspace: [{path: ./w}]}}"
	guardPackage = ", {source: builtin:guard, hooks: {tools: [get]}, grants: {store: true}}"
)

// A setup is the parts of a composition that tests vary.
type setup struct {
	languages, packages, model, agent, policy string
	unconfined                                bool
}

func (s setup) yaml() string {
	config := ""
	if s.languages != "" {
		config = ", config: {languages: [" + s.languages + "]}"
	}
	return fmt.Sprintf("packages: [{source: builtin:code, grants: {tools: ['*']}%s}%s]\nagent: {model: {%s}, %s}\npolicy: {rules: [%s]}",
		config, s.packages, cmp.Or(s.model, "provider: fake, name: x"), cmp.Or(s.agent, "speculate: [get, put, peek, '*_file*']"), s.policy)
}

// A rig is a host whose model a test plays by hand. Its local tools share a map: get {k} and unlisted {k}
// read it, with k itself for a key that is absent, and put {k, v} writes it.
type rig struct {
	*hosttest.Site
	t    *testing.T
	host *hosttest.Host

	write func(*reply) error // Streams the model's next reply.
	// onGet, if set, runs within each get, after the read.
	onGet func(ctx context.Context, key string) error

	mu     sync.Mutex
	values map[string]string
	ran    []string // The calls that the local tools have run, such as "get a".
	asked  int
	events []host.LogEvent
}

func newRig(t *testing.T, s setup) *rig {
	t.Helper()
	if strings.Contains(s.languages, "py") {
		needPython(t)
	}
	r := &rig{t: t, Site: hosttest.New(t, s.yaml()), values: map[string]string{}}
	r.Write("w/a.txt", []byte("old"))
	r.Options.Providers = map[string]model.Factory{
		"anthropic": anthropic.New, "openai": openai.New, "fake": func(model.Config) (model.Provider, error) { return r, nil },
	}
	if s.unconfined {
		r.Options.Sandbox = host.SandboxOff
	}
	r.host = r.Start()
	return r
}

func (r *rig) tools() (tools []host.LocalTool) {
	for _, name := range []string{"get", "unlisted", "put"} {
		handler := func(ctx context.Context, arguments json.RawMessage) (*sdk.Result, error) {
			var in struct{ K, V string }
			err := json.Unmarshal(arguments, &in)
			r.mu.Lock()
			r.ran = append(r.ran, strings.TrimSpace(name+" "+in.K+" "+in.V))
			if name == "put" {
				r.values[in.K] = in.V
			}
			value := cmp.Or(r.values[in.K], in.K)
			r.mu.Unlock()
			if name == "get" && r.onGet != nil {
				err = errors.Join(err, r.onGet(ctx, in.K))
			}
			return &sdk.Result{Content: value}, err
		}
		tools = append(tools, host.LocalTool{Tool: sdk.Tool{Name: name, ReadOnly: name != "put"}, Handler: handler})
	}
	return tools
}

// callAside makes a call in another run of the host.
func (r *rig) callAside(tool, arguments string) {
	r.host.Run(&host.RunOptions{Tools: r.tools()}).Call(tool, arguments).OK()
}

func (r *rig) Stream(_ context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	if req.Messages[len(req.Messages)-1].Role != sdk.RoleUser {
		return hosttest.Say("Done."), nil
	}
	w := &reply{rig: r, onDelta: onDelta}
	if err := r.write(w); err != nil {
		return nil, err
	}
	return hosttest.Use(append(w.before, model.Call{Name: "run_code", Arguments: w.arguments})...), nil
}

// A reply is a call to run_code that the fake model is still streaming.
type reply struct {
	*rig
	onDelta   func(model.Delta)
	before    []model.Call
	arguments string
}

func (w *reply) raw(piece string) {
	w.arguments += piece
	w.onDelta(model.Delta{Kind: model.DeltaArguments, Name: "run_code", Call: len(w.before), Text: piece})
}

func (w *reply) restart() {
	w.arguments = ""
	w.onDelta(model.Delta{Kind: model.DeltaRestart})
}

func escaped(code string) string {
	quoted, _ := json.Marshal(code)
	return string(quoted[1 : len(quoted)-1])
}

// in begins the arguments of a script by naming its language, unless that is "".
func (w *reply) in(language string) *reply {
	if language != "" {
		w.raw(`{"language":"` + language + `","code":"`)
	}
	return w
}

func (w *reply) code(more string) {
	if w.arguments == "" {
		w.raw(`{"code":"`)
	}
	w.raw(escaped(more))
}

// ahead writes whole statements, and waits until n speculative calls have ended in all.
func (w *reply) ahead(n int, statements string) {
	w.code(statements + "\n")
	w.awaitEnded(n)
}

func (w *reply) awaitEnded(n int) {
	hosttest.Eventually(w.t, fmt.Sprint(n, " speculative calls have ended"), func() bool { return len(logged[journal.SpeculationEnded](w.rig)) >= n })
}

func (w *reply) end(code string) error {
	w.code(code)
	w.raw(`"}`)
	return nil
}

// linger gives a shadow time to make a call that it must not make. No event marks that a call was not made.
func linger() { time.Sleep(150 * time.Millisecond) }

func logged[D journal.Data](r *rig) (all []D) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var zero D
	for _, e := range r.events {
		if d, err := journal.Decode[D](journal.Event{Data: e.Data}); err == nil && journal.Kind(e.Kind) == zero.Kind() {
			all = append(all, d)
		}
	}
	return all
}

// play runs a prompt in a session, which is new if it is "". It returns the script's result as JSON, or
// else the call's whole content.
func (r *rig) play(session string, write func(*reply) error) string {
	r.t.Helper()
	r.write, r.ran, r.events, r.asked = write, nil, nil, 0
	s, err := agent.Open(r.t.Context(), r.host.Host, &agent.Options{
		Session: session, Tools: r.tools(),
		Approve: func(context.Context, host.Approval) (bool, error) { r.asked++; return true, nil },
		OnEvent: func(e host.LogEvent) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
		},
	})
	if err != nil {
		r.t.Fatal(err)
	}
	out, err := s.Run(r.t.Context(), "Go.")
	history := s.History()
	if err := errors.Join(err, s.Close()); err != nil || out.Reason != agent.Completed {
		r.t.Fatalf("the run ended with %+v, %v", out, err)
	}
	res := history[len(history)-2].Result
	var content struct{ Result json.RawMessage }
	if res.IsError || json.Unmarshal([]byte(res.Content), &content) != nil {
		return res.Content
	}
	return string(content.Result)
}

func (r *rig) expect(result string, write func(*reply) error) {
	r.t.Helper()
	if got := r.play("", write); got != result {
		r.t.Errorf("the script gave %s, want %s", got, result)
	}
}

func (r *rig) running() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ran)
}

func (r *rig) expectRan(calls ...string) {
	r.t.Helper()
	if got := r.running(); !slices.Equal(got, calls) {
		r.t.Errorf("these calls ran: %q, want %q", got, calls)
	}
}

func (r *rig) figures() journal.SpeculationSummary {
	return append(logged[journal.SpeculationSummary](r), journal.SpeculationSummary{})[0]
}

func (r *rig) expectFigures(hits, misses, wasted int) {
	r.t.Helper()
	if s := r.figures(); s.Hits != hits || s.Misses != misses || s.Wasted != wasted {
		r.t.Errorf("got %+v, want %d hits, %d misses and %d wasted; the claims: %+v", s, hits, misses, wasted, logged[journal.SpeculationClaimed](r))
	}
}

func (r *rig) expectMiss(why string) {
	r.t.Helper()
	hosttest.Contains(r.t, fmt.Sprint(logged[journal.SpeculationClaimed](r)), why)
}
