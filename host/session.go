package host

import "github.com/frockhost/frockhost/host/internal/run"

// SessionOptions configure a [Session].
type SessionOptions struct {
	// ID names the session to continue or to begin. If it is empty, a session with a new id begins.
	ID string
	// Kind says what a new session is for, such as "mcp". The default is "call".
	Kind string
	// Parent links a new session to the session that it was started from.
	Parent string
}

// A Session is the log that a series of runs share. It has one owner at a time, across processes, and
// keeps no generation running. It is safe for concurrent use.
type Session run.Session

func (s *Session) inside() *run.Session { return (*run.Session)(s) }

// ID returns the session's id.
func (s *Session) ID() string { return s.inside().ID() }

// Close stores the rest of the log and gives the session up. Close its runs first. An error means that events
// were lost. Close is bounded and idempotent.
func (s *Session) Close() error { return s.inside().Close() }
