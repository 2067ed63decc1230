package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A RunType says who is behind a run. A tool's admission may name the types that it serves.
type RunType string

// The run types.
const (
	RunChat       RunType = "chat"
	RunAutomation RunType = "automation"
	RunSubagent   RunType = "subagent"
)

// RunOptions configure a [Run]. The zero value, or nil, is a chat with nobody to ask.
type RunOptions struct {
	Type RunType
	// Role is the role of a [RunSubagent].
	Role string
	// Session is the log that the run writes to. Without one, the run has a session to itself.
	Session *Session
	// Only, unless nil, holds patterns of the only tools that the run may call, by any path.
	Only []string
	// Tools are added to the composition's, for this run alone.
	Tools []LocalTool
	// Approve decides the calls that policy says to ask about. Without it they are denied. It may be
	// called concurrently, and the time that it takes counts toward no deadline of the composition.
	Approve func(context.Context, Approval) (bool, error)
}

// An Approval is a question for a person.
type Approval struct {
	// Call holds the exact arguments that the tool will get.
	Call   sdk.Call
	Reason string
}

// A Tool is one that a run can call, under its prefixed name.
type Tool struct {
	sdk.Tool
	// Package is the id of the package that serves it, and empty for a [LocalTool].
	Package string `json:"package"`
}

// A Run is a series of tool calls on one generation. It is safe for concurrent use.
type Run struct {
	site     *site
	gen      *generation
	session  *Session
	owned    bool // whether the session ends with the run
	origin   *wire.Origin
	view     *pipeline.View
	pipeline *pipeline.Pipeline
	agent    composition.Agent

	life    context.Context // ends when the run does, with the reason
	end     context.CancelCauseFunc
	mu      sync.Mutex     // orders the start of a call before the end of life
	calls   sync.WaitGroup // in flight
	onClose func()
	close   func() error
}

func (s *site) begin(ctx context.Context, gen *generation, opts *RunOptions) (*Run, error) {
	view, err := viewFor(gen, opts)
	if err != nil {
		return nil, err
	}
	r := &Run{site: s, gen: gen, session: opts.Session, owned: opts.Session == nil, view: view, onClose: func() {}}
	if r.owned {
		if r.session, err = s.openSession(ctx, &SessionOptions{}); err != nil {
			return nil, err
		}
	}
	r.origin = &wire.Origin{
		Session: r.session.ID(), Run: journal.NewID(), Generation: string(gen.plan.ID),
		RunType: string(cmp.Or(opts.Type, RunChat)), Role: opts.Role,
	}
	file := s.currentFile()
	r.agent = file.Agent()
	r.pipeline = &pipeline.Pipeline{
		Hooks: gen.hooks, Decide: r.decide, Allows: r.allows, OnHookFailure: r.hookFailed, Effects: &s.effects,
		Model: s.modelClient(file), Journal: r.session.log, Vault: &s.vault, Logger: s.log, Observe: s.opts.Trace.observer(),
	}
	if approve := opts.Approve; approve != nil {
		r.pipeline.Approve = func(ctx context.Context, call sdk.Call, reason string) (bool, error) {
			return approve(ctx, Approval{Call: call, Reason: reason})
		}
	}
	r.life, r.end = context.WithCancelCause(context.Background())
	r.close = sync.OnceValue(r.finish)
	gen.retain()
	return r, nil
}

func viewFor(gen *generation, opts *RunOptions) (*pipeline.View, error) {
	runType := cmp.Or(opts.Type, RunChat)
	if !slices.Contains([]RunType{RunChat, RunAutomation, RunSubagent}, runType) {
		return nil, fmt.Errorf("unknown run type %q: use chat, automation or subagent", runType)
	}
	view, err := withLocalTools(gen.undrifted(gen.tools), opts.Tools)
	if err != nil {
		return nil, err
	}
	view = view.Admitting(string(runType), opts.Role)
	if opts.Only != nil {
		view = view.Narrow("it is not among this run's tools", func(t *pipeline.Tool) bool { return composition.MatchesAny(opts.Only, t.Name) })
	}
	return view, nil
}

// SessionID returns the id of the session that the run logs to.
func (r *Run) SessionID() string { return r.origin.GetSession() }

// GenerationID returns the id of the generation that the run stays on.
func (r *Run) GenerationID() string { return r.origin.GetGeneration() }

// Tools returns the tools that the run may call, in the composition's order. Do not modify their schemas.
func (r *Run) Tools() []Tool { return withPackages(r.gen.undrifted(r.view).Listed(), r.view) }

func withPackages(shown []sdk.Tool, view *pipeline.View) []Tool {
	tools := make([]Tool, len(shown))
	for i, t := range shown {
		tools[i] = Tool{Tool: t, Package: view.Tool(t.Name).Package}
	}
	return tools
}

// Call takes one call through the pipeline. args is a JSON object, and empty means {}.
//
// An unknown tool, bad arguments, a denial, a crash, a timeout and ctx's ending are all results, with
// IsError set and an ErrorKind that tells them apart. The error is for a run that has ended.
func (r *Run) Call(ctx context.Context, name string, args json.RawMessage) (*sdk.Result, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return r.pipeline.Call(ctx, pipeline.Request{Call: sdk.Call{Name: name, Arguments: args}, Origin: r.origin, View: r.view}), nil
}

// enter returns a context that also ends with the run, and keeps Close waiting until leave is called.
func (r *Run) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(r.life); err != nil {
		return nil, nil, err
	}
	r.calls.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(r.life, func() { cancel(context.Cause(r.life)) })
	return ctx, func() {
		stop()
		cancel(nil)
		r.calls.Done()
	}, nil
}

// Close cancels the run's calls and lets its generation go. The error says that events of a session
// of its own were lost. It is bounded and idempotent.
func (r *Run) Close() error { return r.close() }

// cancel ends the run's calls and refuses later ones, with the first cause that it is given.
func (r *Run) cancel(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(cause)
}

func (r *Run) finish() (err error) {
	r.cancel(ErrClosed)

	// Cancelled calls log their results at once, unless a local tool or an approver ignores its context.
	idle := make(chan struct{})
	go func() {
		r.calls.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(2 * time.Second):
	}
	if r.owned {
		err = r.session.Close()
	}
	r.gen.leave()
	r.onClose()
	return err
}

func (r *Run) decide(tool string, args schema.Value) policy.Decision {
	if reason := r.gen.withdrawn(tool); reason != "" {
		return policy.Decision{Action: composition.Deny, Reason: reason}
	}
	return policy.Stricter(r.gen.policy, cmp.Or(r.site.policy.Load(), r.gen.policy), tool, args)
}

func (r *Run) allows(tool string, args schema.Value) bool {
	return r.gen.withdrawn(tool) == "" && r.gen.policy.Allows(tool, args) && cmp.Or(r.site.policy.Load(), r.gen.policy).Allows(tool, args)
}

func (r *Run) hookFailed(step waterfall.Step) {
	r.site.log.Warn("a hook failed", "package", step.Package, "event", step.Event, "error", step.Message)
	r.site.store(StoredFailure{PackageID: step.Package, GenerationID: r.GenerationID(), Event: step.Event, Message: step.Message})
	if f := r.site.opts.Trace.HookFailed; f != nil {
		f(step.Package, step.Event)
	}
}
