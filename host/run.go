package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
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
	// Tools are added to the composition's, for this run alone.
	Tools []LocalTool
	// Approve decides the calls that policy says to ask about. Without it they are denied. It may be
	// called concurrently, and the time that it takes counts toward no deadline of the composition.
	Approve func(context.Context, Approval) (bool, error)
}

// A LocalTool runs in the host's own process, unconfined and with no deadline but its caller's.
// Validation, policy and hooks apply to it as to any tool.
type LocalTool struct {
	sdk.Tool
	// Handler gets arguments that meet the tool's InputSchema. An error or a panic becomes an error result.
	Handler func(ctx context.Context, arguments json.RawMessage) (*sdk.Result, error)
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
	origin   *wire.Origin
	pipeline *pipeline.Pipeline
	calls    atomic.Uint64

	life context.Context // ends when the run or its host is closed
	end  context.CancelFunc
}

// Begin starts a run, which the caller must close. ctx bounds only Begin itself, and opts may be nil.
func (h *Host) Begin(ctx context.Context, opts *RunOptions) (*Run, error) {
	if h.life.Err() != nil {
		return nil, ErrClosed
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return h.site.begin(h.life, h.gen, cmp.Or(opts, &RunOptions{}))
}

func (s *site) begin(life context.Context, gen *generation, opts *RunOptions) (*Run, error) {
	runType := cmp.Or(opts.Type, RunChat)
	if !slices.Contains([]RunType{RunChat, RunAutomation, RunSubagent}, runType) {
		return nil, fmt.Errorf("unknown run type %q: use chat, automation or subagent", runType)
	}
	tools, err := withLocalTools(gen.tools, opts.Tools)
	if err != nil {
		return nil, err
	}
	r := &Run{site: s, origin: &wire.Origin{Session: newID(), Run: newID(), Generation: string(gen.plan.ID)}}
	r.pipeline = &pipeline.Pipeline{
		Tools: tools, Policy: gen.policy,
		Pre: gen.hooks[manifest.EventPreExecute], Post: gen.hooks[manifest.EventPostExecute],
		Caller:  pipeline.Caller{RunType: string(runType), Role: opts.Role},
		Observe: r.observe,
	}
	if approve := opts.Approve; approve != nil {
		r.pipeline.Approve = func(ctx context.Context, call sdk.Call, reason string) (bool, error) {
			return approve(ctx, Approval{Call: call, Reason: reason})
		}
	}
	r.life, r.end = context.WithCancel(life)
	return r, nil
}

func withLocalTools(base *pipeline.Toolset, local []LocalTool) (*pipeline.Toolset, error) {
	tools := make([]*pipeline.Tool, len(local))
	for i, t := range local {
		if t.Handler == nil {
			return nil, fmt.Errorf("tool %q has no Handler", t.Name)
		}
		var err error
		if tools[i], err = pipeline.NewTool(t.Tool, "", t.execute); err != nil {
			return nil, err
		}
	}
	return base.With(tools...)
}

func (t LocalTool) execute(ctx context.Context, call *wire.ToolCall) (res *sdk.Result, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	// Copies both ways: hooks are yet to see these arguments, and the pipeline edits the result.
	res, err = t.Handler(ctx, slices.Clone(call.GetArguments()))
	if err != nil {
		return nil, errors.New(err.Error())
	}
	out := *cmp.Or(res, &sdk.Result{})
	out.Attachments = slices.Clone(out.Attachments)
	return &out, nil
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// Tools returns the tools that the run may call, in the composition's order. Do not modify their schemas.
func (r *Run) Tools() []Tool {
	admitted := r.pipeline.Tools.Admitted(r.pipeline.Caller)
	tools := make([]Tool, len(admitted))
	for i, t := range admitted {
		tools[i] = Tool{Tool: t.Tool, Package: t.Package}
	}
	return tools
}

// Call takes one call through the pipeline. args is a JSON object, and empty means {}.
//
// An unknown tool, bad arguments, a denial, a crash, a timeout and ctx's ending are all results, with
// IsError set and an ErrorKind that tells them apart. The error is for a run that is closed.
func (r *Run) Call(ctx context.Context, name string, args json.RawMessage) (*sdk.Result, error) {
	if r.life.Err() != nil {
		return nil, ErrClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.life, func() { cancel(ErrClosed) })()
	id := "call_" + r.origin.GetRun() + "_" + strconv.FormatUint(r.calls.Add(1), 10)
	return r.pipeline.Call(ctx, r.origin, sdk.Call{ID: id, Name: name, Arguments: args}), nil
}

// Close ends the run and cancels its calls. It is idempotent.
func (r *Run) Close() error {
	r.end()
	return nil
}

func (r *Run) observe(step waterfall.Step) {
	switch step.Outcome {
	case waterfall.Failed:
		r.site.log.Warn("a hook failed", "package", step.Package, "event", step.Event, "error", step.Message)
		r.site.store(StoredFailure{
			PackageID: step.Package, GenerationID: r.origin.GetGeneration(), Event: step.Event, Message: step.Message,
		})
	case waterfall.Bypassed:
		r.site.log.Info("a failing hook was bypassed", "package", step.Package, "event", step.Event)
	default:
	}
}
