// Package agent runs a model against a host's tools.
//
// A [Session] is a conversation and its log. A run answers one prompt, on one generation, in steps:
// one model call and the tool calls that it asks for. Everything that a run does is in the log before
// anything depends on it, so one that is cut off at any point can be finished by [Session.Resume]
// without repeating a call that had effects.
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
	"github.com/frockhost/frockhost/host/internal/inner"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

var (
	// ErrUnfinished is wrapped by the error of Run in a session whose last run was cut off.
	ErrUnfinished = errors.New("its last run was cut off")
	// ErrNoRun is wrapped by the error of Resume in a session that has never had a run.
	ErrNoRun = errors.New("it has no run to resume")
)

// Options configure a [Session]. The zero value, or nil, begins a new one with nobody to ask.
type Options struct {
	// Session is the id of the session to continue or to begin. Empty makes one up.
	Session string
	// Tools and Approve are those of each run: see [host.RunOptions]. Sub-agents share them, and
	// [ChildOf] tells which one asks or calls.
	Tools   []host.LocalTool
	Approve func(context.Context, host.Approval) (bool, error)
	// OnDelta is shown each step's reply as it streams.
	OnDelta func(model.Delta)
	// OnEvent is shown each event as it is logged, one at a time and in order. The run waits for it, and
	// it must not use the session.
	OnEvent func(host.LogEvent)
	// OnChildEvent is OnEvent for sub-agents, at any depth. Those of different children may overlap.
	OnChildEvent func(Child, host.LogEvent)
}

// A Reason says why a run ended. Later releases may add reasons.
type Reason string

// The reasons. Only the first is a success.
const (
	Completed         Reason = "completed"
	Blocked           Reason = "blocked" // a hook rejected a step, a blocking hook failed, or the model refused
	MaxSteps          Reason = "max_steps"
	TokenBudget       Reason = "token_budget"
	Timeout           Reason = "timeout"
	UserAbort         Reason = "user_abort"
	MilestoneExceeded Reason = "milestone_exceeded" // a phase failed as often as it may
	Failed            Reason = "error"
)

// An Outcome is how a run ended.
type Outcome struct {
	SessionID string `json:"sessionId"`
	Reason    Reason `json:"reason"`
	// Text is the last that the model said.
	Text        string `json:"text"`
	Steps       int    `json:"steps"`
	TotalTokens int    `json:"totalTokens"`
	// Error explains any reason but Completed.
	Error string `json:"error,omitempty"`
	// Branch holds the work of a sub-agent with worktree isolation.
	Branch string `json:"branch,omitempty"`
	// Kept is the folder with the files of such a sub-agent that were not committed, such as ignored ones.
	Kept string `json:"kept,omitempty"`
}

// A Session is a conversation that this process owns until Close. It has one run at a time.
type Session struct {
	host    *host.Host
	session *host.Session
	log     *journal.Writer
	opts    Options
	agent   string // a sub-agent's name
	running sync.Mutex

	mu       sync.Mutex // calls append to the log side by side
	state    *history.State
	children []*Session // those that are open
}

// Open takes ownership of a session and reads its log. opts may be nil.
func Open(ctx context.Context, h *host.Host, opts *Options) (*Session, error) {
	o := *cmp.Or(opts, &Options{})
	return open(ctx, h, o, &host.SessionOptions{ID: o.Session, Kind: "agent"}, "")
}

func open(ctx context.Context, h *host.Host, opts Options, record *host.SessionOptions, agent string) (*Session, error) {
	s := &Session{host: h, opts: opts, agent: agent}
	var err error
	if s.session, err = h.OpenSession(ctx, record); err != nil {
		return nil, err
	}
	in := inner.SessionOf(s.session)
	s.log = in.Journal
	// By itself a child would have all of the composition's tools, and none of its isolation.
	if parent := s.log.Session().Parent; parent != record.Parent {
		return nil, errors.Join(fmt.Errorf("session %s is a sub-agent's, and runs only under its parent, %s", s.ID(), parent), s.session.Close())
	}
	if s.state, err = history.Replay(ctx, in.Store, s.ID()); err != nil {
		return nil, errors.Join(err, s.session.Close())
	}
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

// snapshot returns the state as it is now.
func (s *Session) snapshot() history.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Snapshot()
}

// ID returns the session's id.
func (s *Session) ID() string { return s.session.ID() }

// History returns the conversation as the model will next see it, before any hook. Do not modify it.
func (s *Session) History() []model.Message { return s.snapshot().Messages }

// Run answers a prompt. When ctx ends, the run does, as [UserAbort] or, at its deadline, [Timeout].
//
// However a run ends, that is in the outcome. The error is for one that could not begin, or whose log
// could not be written; the latter can be resumed.
func (s *Session) Run(ctx context.Context, prompt string) (*Outcome, error) {
	prompt = strings.ToValidUTF8(prompt, "\uFFFD")
	if err := checkInput("prompt", prompt); err != nil {
		return nil, err
	}
	return s.alone(func(state history.State) (*Outcome, error) {
		if state.Phase != history.Idle {
			return nil, fmt.Errorf("session %s: %w; resume it first", s.ID(), ErrUnfinished)
		}
		return s.run(ctx, journal.RunStarted{Prompt: prompt})
	})
}

func checkInput(what, input string) error {
	switch {
	case strings.TrimSpace(input) == "":
		return fmt.Errorf("the %s is empty", what)
	case len(input) > history.MaxInput:
		return fmt.Errorf("the %s has %d bytes, and the limit is %d MiB", what, len(input), history.MaxInput>>20)
	}
	return nil
}

// Resume finishes the run that was cut off, as [Session.Run] would have. If the last run has ended, it
// returns how.
func (s *Session) Resume(ctx context.Context) (*Outcome, error) {
	return s.alone(func(state history.State) (*Outcome, error) {
		switch {
		case state.Phase != history.Idle:
			return s.run(ctx, journal.RunStarted{RunID: state.Run.ID, Resumed: true})
		case state.Run.End == nil:
			return nil, fmt.Errorf("session %s: %w", s.ID(), ErrNoRun)
		}
		if err := s.log.Sync(ctx); err != nil { // the end may have met a failing disk
			return nil, err
		}
		return s.outcome(*state.Run.End), nil
	})
}

func (s *Session) alone(f func(history.State) (*Outcome, error)) (*Outcome, error) {
	if !s.running.TryLock() {
		return nil, fmt.Errorf("session %s already has a run going", s.ID())
	}
	defer s.running.Unlock()
	return f(s.snapshot())
}

func (s *Session) outcome(end journal.RunTerminal) *Outcome {
	return &Outcome{SessionID: s.ID(), Reason: Reason(end.Reason), Text: end.Text, Steps: end.Steps, TotalTokens: end.TotalTokens, Error: end.Error}
}

// Close gives the session up. A run that is still going starts nothing more, and is left to be resumed,
// as are its sub-agents. It is idempotent.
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
