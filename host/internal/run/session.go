package run

import (
	"cmp"
	"context"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/journal"
)

// A Session is the log that a series of runs share, while this process owns it. It is safe for concurrent use.
type Session struct {
	log      *journal.Writer
	folder   *state.Folder
	standing *pipeline.Standing
	mends    llm.Memory
}

// OpenSession takes ownership of a session. An empty id begins a new session, and the default kind is "call".
func OpenSession(ctx context.Context, folder *state.Folder, record journal.Session) (*Session, error) {
	record.Kind = cmp.Or(record.Kind, "call")
	log, err := folder.OpenSession(ctx, record)
	if err != nil {
		return nil, err
	}
	s := &Session{log: log, folder: folder, standing: pipeline.NewStanding(folder.Store, log)}
	s.mends.Record = func(e journal.LLMMended) { log.Append(e) }
	return s, nil
}

// ID returns the session's id.
func (s *Session) ID() string { return s.log.Session().ID }

// Journal returns the writer of the session's log.
func (s *Session) Journal() *journal.Writer { return s.log }

// Mends returns what the session has learnt from the refusals of models' APIs.
func (s *Session) Mends() *llm.Memory { return &s.mends }

// Folder returns the state folder that holds the session.
func (s *Session) Folder() *state.Folder { return s.folder }

// Close stores the rest of the log, and gives the session up.
func (s *Session) Close() error { return s.folder.CloseSession(s.log) }
