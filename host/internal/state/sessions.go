package state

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

// A StoredSession describes a session's log as it stands.
type StoredSession struct {
	ID string `json:"id"`
	// Kind says what began the session, such as "call" or "mcp".
	Kind    string    `json:"kind"`
	Created time.Time `json:"created"`
	// Updated is the time of the last event, and Events is that event's sequence number.
	Updated time.Time `json:"updated"`
	Events  uint64    `json:"events"`
	// Open reports that a process owns the session now.
	Open bool `json:"open"`
	// Parent is set in a sub-agent's session, to the id of the session that started it.
	Parent string `json:"parent,omitempty"`
	// LostEvents reports that a repair of the database has closed the session for good.
	LostEvents bool `json:"lostEvents,omitempty"`
}

// A LogEvent is one entry of a session's log.
type LogEvent struct {
	// Seq starts at 1 and has no gaps, except before an event of kind "events_lost".
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	// Kind is a name such as "tool_requested". Later releases may add kinds, and fields to Data.
	Kind string          `json:"kind"`
	Data json.RawMessage `json:"data"`
}

// Sessions yields the sessions that have events, oldest first.
func (f *Folder) Sessions(ctx context.Context) iter.Seq2[StoredSession, error] {
	return func(yield func(StoredSession, error) bool) {
		records, err := f.sessionRecords(ctx)
		if err != nil {
			yield(StoredSession{}, err)
			return
		}
		for _, record := range records {
			session, err := f.describeSession(ctx, record)
			if !yield(session, err) || err != nil {
				return
			}
		}
	}
}

// FindSession returns the session that a person means by name, which is an id, a prefix of one, or "last".
func (f *Folder) FindSession(ctx context.Context, name string) (StoredSession, error) {
	record, err := journal.Lookup(ctx, f.Store, name)
	if errors.Is(err, journal.ErrNoSession) && name != "" {
		record, err = f.guessSession(ctx, name)
	}
	if err != nil {
		return StoredSession{}, err
	}
	return f.describeSession(ctx, record)
}

func (f *Folder) guessSession(ctx context.Context, name string) (journal.Session, error) {
	records, err := f.sessionRecords(ctx)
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
		return journal.Session{}, fmt.Errorf("%w: %.140q", journal.ErrNoSession, name)
	case 1:
		return records[0], nil
	}
	return journal.Session{}, fmt.Errorf("%d sessions start with %q, such as %s and %s: give more of the id",
		len(records), name, records[0].ID, records[1].ID)
}

func (f *Folder) sessionRecords(ctx context.Context) ([]journal.Session, error) {
	var records []journal.Session
	for record, err := range journal.Sessions(ctx, f.Store) {
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	slices.SortStableFunc(records, func(a, b journal.Session) int { return a.Created.Compare(b.Created) })
	return records, nil
}

func (f *Folder) describeSession(ctx context.Context, record journal.Session) (StoredSession, error) {
	open, err := journal.Owned(ctx, f.Locks, record.ID)
	if err != nil {
		return StoredSession{}, err
	}
	last, err := journal.Latest(ctx, f.Store, record.ID)
	return StoredSession{
		ID: record.ID, Kind: record.Kind, Parent: record.Parent, Created: record.Created, Updated: last.Time, Events: last.Seq, Open: open,
		LostEvents: record.LostEvents,
	}, err
}

// Log yields a session's events after a sequence number. With follow, it waits for more while the session is open.
func (f *Folder) Log(ctx context.Context, id string, after uint64, follow bool) iter.Seq2[LogEvent, error] {
	events := journal.Read(ctx, f.Store, id, after)
	if follow {
		events = journal.Follow(ctx, f.Store, f.Locks, id, after)
	}
	return func(yield func(LogEvent, error) bool) {
		if err := f.checkSession(ctx, id); err != nil {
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

// checkSession returns nil if the session exists. An open session counts even if it has no record yet,
// since the record is stored only with the first event.
func (f *Folder) checkSession(ctx context.Context, id string) error {
	if open, err := journal.Owned(ctx, f.Locks, id); open || err != nil {
		return err
	}
	_, err := journal.Lookup(ctx, f.Store, id)
	return err
}
