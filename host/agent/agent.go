// Package agent runs a model against a host's tools.
//
// A [Session] is a conversation and its log. A run answers one prompt, and uses one version of the host's
// packages (a generation) throughout. A run goes in steps, each of which is one request to the model and the
// tool calls that the reply asks for. Everything that a run does is in the log before anything depends on it,
// so [Session.Resume] can finish a run that was cut off at any point, without repeating a call that had
// effects.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent/internal/history"
	hostrun "github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

var (
	// ErrUnfinished is wrapped by the error of Run in a session whose last run was cut off.
	ErrUnfinished = errors.New("its last run was cut off")
	// ErrNoRun is wrapped by the error of Resume in a session that has never had a run.
	ErrNoRun = errors.New("it has no run to resume")
)

// Options configure a [Session]. The zero value, or nil, begins a new session in which every call that needs a
// person's approval is denied.
type Options struct {
	// Session is the id of the session to continue or to begin. If it is empty, a new id is generated.
	Session string
	// Tools, Approve, Responder and Client are passed to each run: see [host.RunOptions]. Sub-agents use them too, and
	// [ChildOf] tells which sub-agent is calling a tool or asking for approval.
	Tools     []host.LocalTool
	Approve   func(context.Context, host.Approval) (bool, error)
	Responder host.Responder
	Client    *host.Client
	// OnDelta is called with each piece of the model's reply to a step, as the reply streams.
	OnDelta func(model.Delta)
	// OnEvent is called with each event as it is logged, one at a time and in order. The run waits for OnEvent
	// to return, so OnEvent must not call the session's methods.
	OnEvent func(host.LogEvent)
	// OnChildEvent is OnEvent for the events of sub-agents, at any depth. It may be called for different
	// sub-agents at the same time.
	OnChildEvent func(Child, host.LogEvent)
}

// A Reason says why a run ended. Later releases may add reasons.
type Reason string

// These are the reasons for which a run ends. Only Completed is a success.
const (
	Completed         Reason = "completed"
	Blocked           Reason = "blocked" // A hook rejected a step, a blocking hook failed, or the model refused.
	MaxSteps          Reason = "max_steps"
	TokenBudget       Reason = "token_budget"
	Timeout           Reason = "timeout"
	UserAbort         Reason = "user_abort"
	MilestoneExceeded Reason = "milestone_exceeded" // A milestone's phase failed its check too many times.
	Failed            Reason = "error"
)

// An Outcome is how a run ended.
type Outcome struct {
	SessionID string `json:"sessionId"`
	Reason    Reason `json:"reason"`
	// Text is the model's last reply.
	Text        string `json:"text"`
	Steps       int    `json:"steps"`
	TotalTokens int    `json:"totalTokens"`
	// Error explains why the run ended, unless the reason is Completed.
	Error string `json:"error,omitempty"`
	// Branch is the git branch that holds the work of a sub-agent with worktree isolation.
	Branch string `json:"branch,omitempty"`
	// Kept is the folder with the files that a sub-agent with worktree isolation wrote and that were not
	// committed, such as those that git ignores.
	Kept string `json:"kept,omitempty"`
}

// A Session is a conversation that this process owns until Close. It has one run at a time.
type Session struct {
	host    *host.Host
	session *host.Session
	log     *journal.Writer
	opts    Options
	agent   string // agent is the sub-agent's name, or empty in a top-level session.
	running sync.Mutex

	mu       sync.Mutex // mu guards the fields below, since concurrent tool calls append to the log.
	state    *history.State
	children []*Session // children are the sessions of sub-agents that are open now.
}

// Open takes ownership of a session and reads its log. opts may be nil.
func Open(ctx context.Context, h *host.Host, opts *Options) (*Session, error) {
	o := *cmp.Or(opts, &Options{})
	return open(ctx, h, o, &host.SessionOptions{ID: o.Session, Kind: "agent"}, "")
}

func open(ctx context.Context, h *host.Host, opts Options, record *host.SessionOptions, agent string) (*Session, error) {
	session, err := h.OpenSession(ctx, record)
	if err != nil {
		return nil, err
	}
	s := &Session{host: h, session: session, opts: opts, agent: agent}
	inside := (*hostrun.Session)(s.session)
	s.log = inside.Journal()
	// A sub-agent's session must not be opened without its parent. It would then have all of the composition's
	// tools, and no isolation.
	if parent := s.log.Session().Parent; parent != record.Parent {
		return nil, errors.Join(fmt.Errorf("session %s is a sub-agent's, and runs only under its parent, %s", s.ID(), parent), s.session.Close())
	}
	s.state, err = history.Replay(ctx, inside.Folder().Store, s.ID())
	if err != nil {
		return nil, errors.Join(err, s.session.Close())
	}
	inside.Mends().Restore(s.state.Mends)
	s.log.Observe(s.observe)
	return s, nil
}

func (s *Session) observe(seq uint64, at time.Time, data journal.Data, encoded []byte) {
	s.mu.Lock()
	s.state.Apply(journal.Event{Seq: seq, Time: at, Kind: data.Kind(), Data: encoded})
	s.mu.Unlock()
	if s.opts.OnEvent != nil {
		s.opts.OnEvent(host.LogEvent{Seq: seq, Time: at, Kind: string(data.Kind()), Data: encoded})
	}
}

// snapshot returns a copy of the session's state that later events do not change.
func (s *Session) snapshot() history.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Snapshot()
}

// ID returns the session's id.
func (s *Session) ID() string { return s.session.ID() }

// History returns the conversation as the model will next be sent it, before hooks edit it. The caller must
// not modify the messages.
func (s *Session) History() []model.Message { return s.snapshot().Messages }

// Run answers a prompt. When ctx ends, the run ends too, as [UserAbort] or, at ctx's deadline, as [Timeout].
//
// The outcome says how the run ended, even if it failed. Run returns an error only if the run could not begin,
// or if its log could not be written. In the second case the run can be resumed.
func (s *Session) Run(ctx context.Context, prompt string) (*Outcome, error) {
	return s.RunTask(ctx, Task{Prompt: prompt})
}

// RunTask is [Session.Run] for a prompt that comes with criteria or metadata. They hold for this run alone.
func (s *Session) RunTask(ctx context.Context, task Task) (*Outcome, error) {
	task.Prompt = strings.ToValidUTF8(task.Prompt, "\uFFFD")
	if err := task.check("prompt"); err != nil {
		return nil, err
	}
	return s.exclusively(func(state history.State) (*Outcome, error) {
		if state.Phase != history.Idle {
			return nil, fmt.Errorf("session %s: %w; resume it first", s.ID(), ErrUnfinished)
		}
		return s.begin(ctx, func(ctx context.Context, r *run) (*Outcome, error) {
			return r.execute(ctx, task.start(r.Pipeline.Vault))
		})
	})
}

// Resume finishes the run that was cut off, as [Session.Run] would have. If the last run has already ended,
// Resume returns its outcome.
func (s *Session) Resume(ctx context.Context) (*Outcome, error) {
	return s.exclusively(func(state history.State) (*Outcome, error) {
		switch {
		case state.Phase != history.Idle:
			start := journal.RunStarted{RunID: state.Run.ID, Resumed: true}
			return s.begin(ctx, func(ctx context.Context, r *run) (*Outcome, error) { return r.execute(ctx, start) })
		case state.Run.End == nil:
			return nil, fmt.Errorf("session %s: %w", s.ID(), ErrNoRun)
		}
		// An earlier attempt to store the run's end may have failed, so store it before reporting it.
		if err := s.log.Sync(ctx); err != nil {
			return nil, err
		}
		return s.outcome(*state.Run.End), nil
	})
}

func (s *Session) exclusively(f func(history.State) (*Outcome, error)) (*Outcome, error) {
	if !s.running.TryLock() {
		return nil, fmt.Errorf("session %s already has a run going", s.ID())
	}
	defer s.running.Unlock()
	return f(s.snapshot())
}

func (s *Session) outcome(end journal.RunTerminal) *Outcome {
	return &Outcome{SessionID: s.ID(), Reason: Reason(end.Reason), Text: end.Text, Steps: end.Steps, TotalTokens: end.TotalTokens, Error: end.Error}
}

// Close gives up ownership of the session. A run that is still going starts nothing more, and is left to be
// resumed, as are its sub-agents. Close is idempotent.
func (s *Session) Close() error {
	err := s.session.Close()
	s.mu.Lock()
	children := slices.Clone(s.children)
	s.mu.Unlock()
	for _, child := range children {
		err = errors.Join(err, child.Close())
	}
	return err
}
