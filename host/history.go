package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/internal/journal"
)

// ErrNoSession is wrapped by the error for a name that matches no stored session.
var ErrNoSession = journal.ErrNoSession

// A StoredSession describes a session's log as it stands.
type StoredSession struct {
	ID string `json:"id"`
	// Kind says what began it, such as "call" or "mcp".
	Kind    string    `json:"kind"`
	Created time.Time `json:"created"`
	// Updated is the time of the last event, and Events is its sequence number.
	Updated time.Time `json:"updated"`
	Events  uint64    `json:"events"`
	// Open reports that a process owns the session now.
	Open bool `json:"open"`
	// Parent is the session that started this one, if it is a sub-agent's.
	Parent string `json:"parent,omitempty"`
	// LostEvents says that [RepairState] has closed the session, which can no longer be continued.
	LostEvents bool `json:"lostEvents,omitempty"`
}

// A LogEvent is one entry of a session's log.
type LogEvent struct {
	// Seq starts at 1 and has no gaps, except before an event of kind "events_lost".
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	// Kind is such as "tool_requested". Later releases may add kinds, and fields to Data.
	Kind string          `json:"kind"`
	Data json.RawMessage `json:"data"`
}

// LogOptions configure [State.Log]. The zero value, or nil, reads all that is stored.
type LogOptions struct {
	// After skips the events up to this sequence number.
	After uint64
	// Follow waits for more events for as long as the session is open.
	Follow bool
}

// Sessions yields the sessions that have events, oldest first. An error is the last thing it yields.
func (s *State) Sessions(ctx context.Context) iter.Seq2[StoredSession, error] {
	return func(yield func(StoredSession, error) bool) {
		records, err := s.sessionRecords(ctx)
		if err != nil {
			yield(StoredSession{}, err)
			return
		}
		for _, record := range records {
			if session, err := s.describeSession(ctx, record); !yield(session, err) || err != nil {
				return
			}
		}
	}
}

// FindSession returns the session that a person means by name: the one with that id, or else the
// newest that has no parent for "last", or else the only one whose id starts so.
func (s *State) FindSession(ctx context.Context, name string) (StoredSession, error) {
	record, err := journal.Lookup(ctx, s.db, name)
	if errors.Is(err, ErrNoSession) && name != "" {
		record, err = s.guessSession(ctx, name)
	}
	if err != nil {
		return StoredSession{}, err
	}
	return s.describeSession(ctx, record)
}

func (s *State) guessSession(ctx context.Context, name string) (journal.Session, error) {
	records, err := s.sessionRecords(ctx)
	if err != nil {
		return journal.Session{}, err
	}
	if name == "last" {
		for _, record := range slices.Backward(records) {
			if record.Parent == "" {
				return record, nil
			}
		}
	}
	records = slices.DeleteFunc(records, func(r journal.Session) bool { return !strings.HasPrefix(r.ID, name) })
	switch len(records) {
	case 0:
		return journal.Session{}, fmt.Errorf("%w: %.140q", ErrNoSession, name)
	case 1:
		return records[0], nil
	}
	return journal.Session{}, fmt.Errorf("%d sessions start with %q, such as %s and %s: give more of the id",
		len(records), name, records[0].ID, records[1].ID)
}

func (s *State) sessionRecords(ctx context.Context) ([]journal.Session, error) {
	var records []journal.Session
	for record, err := range journal.Sessions(ctx, s.db) {
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	slices.SortStableFunc(records, func(a, b journal.Session) int { return a.Created.Compare(b.Created) })
	return records, nil
}

func (s *State) describeSession(ctx context.Context, record journal.Session) (StoredSession, error) {
	open, err := journal.Owned(ctx, s.locks, record.ID)
	if err != nil {
		return StoredSession{}, err
	}
	last, err := journal.Latest(ctx, s.db, record.ID)
	return StoredSession{
		ID: record.ID, Kind: record.Kind, Parent: record.Parent, Created: record.Created, Updated: last.Time, Events: last.Seq, Open: open,
		LostEvents: record.LostEvents,
	}, err
}

// Log yields the events of the session with exactly this id, in order. An error is the last thing it
// yields. opts may be nil.
func (s *State) Log(ctx context.Context, id string, opts *LogOptions) iter.Seq2[LogEvent, error] {
	if opts == nil {
		opts = &LogOptions{}
	}
	events := journal.Read(ctx, s.db, id, opts.After)
	if opts.Follow {
		events = journal.Follow(ctx, s.db, s.locks, id, opts.After)
	}
	return func(yield func(LogEvent, error) bool) {
		if err := s.checkSession(ctx, id); err != nil {
			yield(LogEvent{}, err)
			return
		}
		for e, err := range events {
			if !yield(LogEvent{Seq: e.Seq, Time: e.Time, Kind: string(e.Kind), Data: e.Data}, err) {
				return
			}
		}
	}
}

// checkSession accepts an open session that has no record yet, since its first event brings that.
func (s *State) checkSession(ctx context.Context, id string) error {
	if open, err := journal.Owned(ctx, s.locks, id); open || err != nil {
		return err
	}
	_, err := journal.Lookup(ctx, s.db, id)
	return err
}
