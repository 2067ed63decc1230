package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A RunType says who is behind a run. A tool's admission may name the types that it serves.
type RunType string

// The run types.
const (
	RunChat       RunType = caller.Chat
	RunAutomation RunType = caller.Automation
	RunSubagent   RunType = caller.Subagent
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
	// Tools are added to the composition's tools, for this run alone.
	Tools []LocalTool
	// Approve decides the calls that policy says to ask about. Without it they are denied. It may be
	// called concurrently, and the time that it takes counts toward no deadline of the composition.
	Approve func(context.Context, Approval) (bool, error)
	// Responder tells the log who is behind Approve and Answer. Its Kind is [ResponderProgram] unless it is set.
	Responder Responder
	// Answer, if set, takes the place of Approve for one call that repeats a call whose question was deferred.
	// See [ErrDeferred].
	Answer *Answer
	// Client, if set, is told of progress and asked the questions of wrapped servers. By default a wrapped server has
	// a process for each client, and one more that all runs with no client share.
	Client *Client
}

// An Approval is a question for a person.
type Approval struct {
	// ID names the question in an [Answer].
	ID string
	// Nested reports that a tool, a script or a hook makes the call. Such a question cannot be answered later.
	Nested bool
	// Call holds the exact arguments that the tool will get.
	Call   sdk.Call
	Reason string

	pending *pipeline.Pending
}

// Edit returns what the call would do to a file, or nil if the arguments must be shown instead. Only write_file and
// edit_file of builtin:files have one, and only for a text of up to 1 MiB that holds no secret. If the file then
// changes before the call starts, the question is asked again. ctx must be the one that Approve was given.
func (a Approval) Edit(ctx context.Context) *Edit { return a.pending.Edit(ctx) }

// CanAllowTool reports whether [Approval.AllowTool] works for this question. It does not for a milestone, or for a
// call that a plugin or a hook makes.
func (a Approval) CanAllowTool() bool { return a.pending.CanAllowTool() }

// AllowTool answers yes to later questions about this tool, for the rest of the session and in its sub-agents. The
// answer lapses if the tool's package changes. It does not answer this question, which Approve's result does.
func (a Approval) AllowTool() { a.pending.AllowTool() }

// Settled reports whether the tool has been allowed since this question was asked. An Approve that makes questions
// wait their turn can then return true without asking.
func (a Approval) Settled(ctx context.Context) bool { return a.pending.Settled(ctx) }

type (
	// An Edit holds a file's whole text Before and After a call, and says whether the file is New. Its Arguments are
	// those of the call that the texts do not stand for, such as the path.
	Edit = pipeline.Edit
	// A Responder is whoever answers for approvals. It has a Kind, and may have a Name.
	Responder = journal.Responder
)

// The kinds of [Responder] that a program can name.
const (
	ResponderProgram   = journal.ResponderProgram
	ResponderTerminal  = journal.ResponderTerminal
	ResponderMCPClient = journal.ResponderMCPClient
)

// ErrDeferred may be returned by [RunOptions.Approve] to get the answer later. The call is then denied, and its
// question is stored for an hour. In that time a run of any host of the project can make the call again with
// [RunOptions.Answer]. The answer works once, and only for the same client, tool and arguments.
var ErrDeferred = pipeline.ErrDeferred

// An Answer says whether the deferred question with its ID is Approved.
type Answer = pipeline.Answer

// approver makes [RunOptions.Approve] a [pipeline.Approver].
type approver func(context.Context, Approval) (bool, error)

func (approve approver) Approve(ctx context.Context, q pipeline.Question) (bool, error) {
	return approve(ctx, Approval{ID: q.ID, Nested: q.Caller.Nested, Call: q.Call, Reason: q.Reason, pending: q.Pending})
}

// A Tool is a tool that a run can call, under its prefixed name.
type Tool struct {
	sdk.Tool
	// Package is the id of the package that serves the tool. It is empty for a [LocalTool].
	Package string `json:"package"`
	// MCP is a JSON object with the title, annotations, icons and _meta of a wrapped server's tool. It may be nil.
	MCP json.RawMessage `json:"mcp,omitzero"`
}

// A Run is a series of tool calls on one generation. It is safe for concurrent use.
type Run run.Run

func (r *Run) inside() *run.Run { return (*run.Run)(r) }

func beginRun(ctx context.Context, gen *mount.Generation, opts *RunOptions, onClose func(*run.Run)) (*Run, error) {
	runType := cmp.Or(opts.Type, RunChat)
	if !slices.Contains([]RunType{RunChat, RunAutomation, RunSubagent}, runType) {
		return nil, fmt.Errorf("unknown run type %q: use chat, automation or subagent", runType)
	}
	tools, err := compileLocalTools(opts.Tools)
	if err != nil {
		return nil, err
	}
	inside := run.Options{
		Caller:  caller.Caller{Type: string(runType), Role: opts.Role, Client: opts.Client},
		Session: opts.Session.inside(), Tools: tools, Only: opts.Only, Answer: opts.Answer, Responder: opts.Responder, OnClose: onClose,
	}
	if opts.Approve != nil {
		inside.Approver = approver(opts.Approve)
	}
	r, err := run.Begin(ctx, gen, inside)
	return (*Run)(r), err
}

// SessionID returns the id of the session that the run logs to.
func (r *Run) SessionID() string { return r.inside().Frame().Caller.Session }

// GenerationID returns the id of the generation that the run stays on.
func (r *Run) GenerationID() string { return r.inside().Frame().Caller.Generation }

// Tools returns the tools that the run may call, in the composition's order. Do not modify their schemas.
func (r *Run) Tools() []Tool {
	view := r.inside().Frame().UnchangedView()
	return withPackages(view.Listed(), view)
}

func withPackages(shown []sdk.Tool, view *pipeline.View) []Tool {
	tools := make([]Tool, len(shown))
	for i, t := range shown {
		tools[i].Tool = t
		if known := view.Tool(t.Name); known != nil {
			tools[i].Package, tools[i].MCP = known.Package, known.MCP
		}
	}
	return tools
}

// Listed returns the tools to show a model. These are [Run.Tools], unless the composition's listing has the mode
// search. Then they are a few of those, and find_tools and call_tool, which [Run.Call] serves too.
func (r *Run) Listed(ctx context.Context) []Tool {
	f := r.inside().Frame()
	view := f.UnchangedView()
	return listedFor(ctx, f, view, view.Listable())
}

func listedFor(ctx context.Context, f run.Frame, view *pipeline.View, exposed []sdk.Tool) []Tool {
	listed := f.Pipeline.List(ctx, f.Caller, view, exposed)
	// A package's tool may have a name that the listing takes for one of the host's own.
	own := view.Narrow("", func(t *pipeline.Tool) bool { return !f.Pipeline.Listing.Reserves(t.Name) })
	return withPackages(listed, own)
}

// Call takes one call through the pipeline. args is a JSON object, and empty means {}.
//
// An unknown tool, bad arguments, a denial, a crash, a timeout and ctx's ending are all results, with
// IsError set and an ErrorKind that tells them apart. The error is for a run that has ended.
func (r *Run) Call(ctx context.Context, name string, args json.RawMessage) (*sdk.Result, error) {
	return r.inside().Call(ctx, r.inside().Frame().View, sdk.Call{Name: name, Arguments: args})
}

// Close cancels the run's calls and lets its generation go. It is bounded and idempotent. It fails only if the run
// has a session to itself, and events of that session were lost.
func (r *Run) Close() error { return r.inside().Close() }

// An Exposure is a run's tools as its agent/tool-exposure hooks left them. It does not change, and is
// safe for concurrent use.
type Exposure struct {
	run   *run.Run
	view  *pipeline.View
	shown []sdk.Tool // The view's tools as the hooks reworded them. It is nil if there are no such hooks.
}

// Expose asks the agent/tool-exposure hooks which tools to show, for a caller that has an agent loop of
// its own. The run's Tools and Call stay as they are. Expose fails if a blocking hook fails, or if ctx or
// the run ends.
func (r *Run) Expose(ctx context.Context) (*Exposure, error) {
	ctx, leave, err := r.inside().Enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	f := r.inside().Frame()
	view := f.UnchangedView()
	if len(f.Pipeline.Hooks[manifest.EventToolExposure]) == 0 {
		return &Exposure{run: f.Run, view: view}, nil
	}
	shown, hidden, err := f.Pipeline.Expose(ctx, f.Caller, view)
	if err != nil {
		return nil, err
	}
	return &Exposure{run: f.Run, view: view.Hiding(hidden), shown: shown}, nil
}

// Tools is like [Run.Tools], less the hidden tools and with the hooks' wording.
func (e *Exposure) Tools() []Tool {
	if e.shown == nil {
		return withPackages(e.view.Listed(), e.view)
	}
	return withPackages(e.view.Declared(e.shown), e.view)
}

// Listed is like [Run.Listed], less the hidden tools and with the hooks' wording.
func (e *Exposure) Listed(ctx context.Context) []Tool {
	if e.shown == nil {
		return listedFor(ctx, e.run.Frame(), e.view, e.view.Listable())
	}
	return listedFor(ctx, e.run.Frame(), e.view, e.shown)
}

// Call is like [Run.Call], but denies the hidden tools, both to this call and to any call that it makes.
func (e *Exposure) Call(ctx context.Context, name string, args json.RawMessage) (*sdk.Result, error) {
	return e.run.Call(ctx, e.view, sdk.Call{Name: name, Arguments: args})
}
