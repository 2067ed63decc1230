package host

import (
	"cmp"
	"context"

	"github.com/frockhost/frockhost/internal/journal"
)

// SessionOptions configure a [Session].
type SessionOptions struct {
	// ID names the session to continue or to begin. Empty begins one with a new id.
	ID string
	// Kind says what a new session is for, such as "mcp". The default is "call".
	Kind string
	// Parent links a new session to the one that it was started from.
	Parent string
}

// A Session is the log that a series of runs share. It has one owner at a time, across processes, and
// pins no generation. It is safe for concurrent use.
type Session struct {
	log   *journal.Writer
	state *State
	// release undoes the host's hold, by which it closes a session that its owner has not.
	release func()
}

// OpenSession takes ownership of a session, which the caller must close. Nothing is stored for a new
// one until it has an event. opts may be nil.
func (h *Host) OpenSession(ctx context.Context, opts *SessionOptions) (*Session, error) {
	return h.site.openSession(ctx, cmp.Or(opts, &SessionOptions{}))
}

func (s *site) openSession(ctx context.Context, opts *SessionOptions) (*Session, error) {
	record := journal.Session{ID: cmp.Or(opts.ID, journal.NewID()), Kind: cmp.Or(opts.Kind, "call"), Parent: opts.Parent}
	var (
		log *journal.Writer
		err error
	)
	if opts.ID == "" {
		log, err = journal.Create(ctx, s.state.db, s.state.locks, record)
	} else {
		log, err = journal.Open(ctx, s.state.db, s.state.locks, record)
	}
	if err != nil {
		return nil, err
	}
	release, err := s.state.hold(log)
	if err != nil {
		return nil, err
	}
	return &Session{log: log, state: s.state, release: release}, nil
}

// ID returns the session's id.
func (s *Session) ID() string { return s.log.Session().ID }

// Close stores what is left of the log and gives the session up. Close its runs first. The error says
// that events were lost. It is bounded and idempotent.
func (s *Session) Close() error {
	defer s.release()
	return s.log.Close()
}
