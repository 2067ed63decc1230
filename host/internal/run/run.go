// Package run is the inside of a run and of a session.
//
// host.Run and host.Session are defined as the types of this package. A pointer conversion therefore lets the agent
// use the methods here, while other programs see only the methods that package host declares.
package run

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/search"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// maxResponderName bounds a responder's name in the log, since an MCP client chooses its own.
const maxResponderName = 200

// Options say what a run may do.
type Options struct {
	// Caller says who is behind the run. Begin fills in the session, the run and the generation.
	Caller caller.Caller
	// Session is the log that the run writes to. If it is nil, the run opens a session and closes it at its end.
	Session *Session
	// Tools are added to those of the generation.
	Tools []*pipeline.Tool
	// Only, unless it is nil, holds patterns of the only tools that the run may call.
	Only     []string
	Approver pipeline.Approver
	Answer   *pipeline.Answer
	// Responder names whoever is behind Approver and Answer. The default is the embedding program.
	Responder journal.Responder
	// OnClose, if set, is called at the end of [Run.Close].
	OnClose func(*Run)
}

// A Run is a series of tool calls on one generation. It is safe for concurrent use.
type Run struct {
	frame      Frame
	gen        *mount.Generation
	ownSession *Session // The session that the run opened for itself, or nil.
	onClose    func(*Run)
	close      func() error

	life  context.Context // Ends when the run does, with the reason as its cause.
	end   context.CancelCauseFunc
	mu    sync.Mutex     // Keeps a call from starting while the run ends.
	calls sync.WaitGroup // Counts the calls in flight.
}

// Begin starts a run on gen, and keeps gen running until the run is closed.
func Begin(ctx context.Context, gen *mount.Generation, opts Options) (*Run, error) {
	view, err := viewFor(gen, opts)
	if err != nil {
		return nil, err
	}
	env := gen.Environment()
	r := &Run{gen: gen, onClose: opts.OnClose}
	if opts.Session == nil {
		r.ownSession, err = OpenSession(ctx, env.State, journal.Session{})
		if err != nil {
			return nil, err
		}
		opts.Session = r.ownSession
	}
	by, file := opts.Caller, env.CurrentFile()
	by.Session, by.Run, by.Generation = opts.Session.ID(), journal.NewID(), string(gen.ID())
	p := &pipeline.Pipeline{Config: gen.PipelineConfig(), Model: newModelClient(env, file, opts.Session.Mends()), Journal: opts.Session.log, IDPrefix: by.Run}
	p.Approver, p.Answer, p.Questions = opts.Approver, opts.Answer, storedQuestions{env}
	p.Standing = opts.Session.standing
	p.Responder.Kind = cmp.Or(opts.Responder.Kind, journal.ResponderProgram)
	p.Responder.Name = text.Cut(env.Vault.Mask(opts.Responder.Name), maxResponderName)
	p.Listing = file.Listing()
	r.frame = Frame{Run: r, Caller: by, Pipeline: p, View: view, Agent: file.Agent()}
	r.life, r.end = context.WithCancelCause(context.Background())
	r.close = sync.OnceValue(r.finish)
	gen.Retain()
	return r, nil
}

func viewFor(gen *mount.Generation, opts Options) (view *pipeline.View, err error) {
	view = gen.Tools()
	if len(opts.Tools) > 0 {
		view, err = pipeline.NewView(slices.Concat(view.Tools(), opts.Tools))
		if err != nil {
			return nil, err
		}
	}
	view = view.Admitting(opts.Caller.Type, opts.Caller.Role)
	if opts.Only != nil {
		view = view.Narrow("it is not among this run's tools", func(t *pipeline.Tool) bool { return composition.MatchesAny(opts.Only, t.Name) })
	}
	return view, nil
}

// Frame returns a copy of the frame that the run began with.
func (r *Run) Frame() Frame { return r.frame }

// Generation returns the generation that the run stays on.
func (r *Run) Generation() *mount.Generation { return r.gen }

// Call takes one call through the pipeline, with the tools of view. The error is for a run that has ended.
func (r *Run) Call(ctx context.Context, view *pipeline.View, call sdk.Call) (*sdk.Result, error) {
	ctx, leave, err := r.Enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if r.frame.Pipeline.Listing.Search {
		call.Name, call.Arguments = search.Unwrap(call.Name, call.Arguments)
	}
	return r.frame.Pipeline.Call(ctx, pipeline.Request{Call: call, Caller: r.frame.Caller, View: view}), nil
}

// Enter returns a context that also ends with the run. [Run.Close] waits until leave is called.
func (r *Run) Enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(r.life); err != nil {
		return nil, nil, err
	}
	r.calls.Add(1)
	ctx, cancel := lifetime.Within(ctx, r.life)
	return ctx, func() {
		cancel()
		r.calls.Done()
	}, nil
}

// Cancel ends the run's calls, and makes later calls fail with cause. Only the first cause counts.
func (r *Run) Cancel(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(cause)
}

// Close cancels the run's calls, and lets its generation go. It is bounded and idempotent.
func (r *Run) Close() error { return r.close() }

func (r *Run) finish() (err error) {
	r.Cancel(state.ErrClosed)
	// Cancelled calls log their results at once, unless a local tool or an approver ignores its context.
	lifetime.WaitAtMost(&r.calls, 2*time.Second)
	if r.ownSession != nil {
		err = r.ownSession.Close()
	}
	r.gen.Leave()
	if r.onClose != nil {
		r.onClose(r)
	}
	return err
}

// A Frame is what one agent in a run works with. A sub-agent's frame is a copy of its parent's, so it inherits every
// field that [Frame.Child] and the agent do not change.
type Frame struct {
	Run      *Run
	Caller   caller.Caller
	Pipeline *pipeline.Pipeline
	// View holds the tools that the agent may call.
	View *pipeline.View
	// Agent holds the settings of the agent's loop.
	Agent composition.Agent
}

// Child returns the frame of a sub-agent that writes to log. ctx is that of the call which starts it, if any.
func (f Frame) Child(ctx context.Context, log *journal.Writer, role string, isolation caller.Isolation) Frame {
	f.Caller = f.Caller.Child(log.Session().ID, role, isolation)
	f.Pipeline = f.Pipeline.Fork(ctx, log, f.Caller.Run)
	return f
}

// Worktrees says where the worktrees of sub-agents come from, and where they are kept.
func (f Frame) Worktrees() worktree.Site {
	env := f.Run.gen.Environment()
	return fsgrant.WorktreeSite(env.CurrentFile(), env.StateDir, env.SecretFiles...)
}

// UnchangedView returns the frame's view, less the tools that their servers have changed by now.
func (f Frame) UnchangedView() *pipeline.View { return f.Run.gen.WithoutChangedTools(f.View) }
