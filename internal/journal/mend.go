package journal

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/internal/store"
)

// ErrLostEvents is wrapped by the error of [Open] for a session that [Mend] has closed.
var ErrLostEvents = errors.New("may have lost events when the store was damaged")

// KindEventsLost is the kind of an [EventsLost].
const KindEventsLost Kind = "events_lost"

// EventsLost is logged in place of a series of events that a repair could not read. It takes the sequence
// number of the last of those events.
type EventsLost struct {
	Count uint64 `json:"count"`
}

// Kind implements [Data].
func (EventsLost) Kind() Kind { return KindEventsLost }

// unknownKind is the Session.Kind given to a session whose record was lost.
const unknownKind = "unknown"

// A ClosedSession is a session that [Mend] has closed because it, or one of its sub-agents, may have lost
// events.
type ClosedSession struct {
	Session
	// Missing counts the events that gaps in the log show to be lost. Events lost from the log's end leave no
	// gap, and are not counted.
	Missing uint64
}

// Mend permanently closes each session that a repair of the store may have left incomplete, and returns those
// sessions, oldest first. An incomplete log cannot show which calls have had their effects, so continuing it
// could repeat one. No other process may be using db.
//
// A loss in a sub-agent's log closes the sub-agent's ancestors too, because a resumed parent continues its
// children, and starts a child afresh if the child's log is gone. A sub-agent runs only under its parent, so
// the descendants of a closed session need no closing.
func Mend(ctx context.Context, db store.Store, loss store.Loss) ([]ClosedSession, error) {
	m := mender{db: db, sessions: map[string]*foundSession{}}
	for record, err := range Sessions(ctx, db) {
		if err != nil {
			return nil, err
		}
		m.sessions[record.ID] = &foundSession{ClosedSession: ClosedSession{Session: record}, recorded: true}
	}
	for chunk, err := range store.All(ctx, db, store.Range{Prefix: chunkPrefix}) {
		if err != nil {
			return nil, err
		}
		if err := m.readChunk(ctx, chunk); err != nil {
			return nil, err
		}
	}

	for id, s := range m.sessions {
		touched := loss.Touches(chunksOf(id)) || loss.Touches(statesOf(id)) || loss.Touches(sessionPrefix+id)
		if !touched && s.Missing == 0 && (s.recorded || s.last == 0) {
			continue
		}
		for ; s != nil && !s.closed; s = m.sessions[s.Parent] {
			s.closed = true
		}
	}
	return m.close(ctx)
}

// A mender holds the state of one call of [Mend].
type mender struct {
	db       store.Store
	sessions map[string]*foundSession
}

// A foundSession is what Mend has found of one session. If both its record and its events are lost, the
// session is known only from its parent's log.
type foundSession struct {
	ClosedSession
	recorded bool
	last     uint64 // last is the number of the last event that Mend has read.
	closed   bool
}

func (m *mender) session(id string) *foundSession {
	if m.sessions[id] == nil {
		m.sessions[id] = &foundSession{ClosedSession: ClosedSession{Session: Session{ID: id, Kind: unknownKind}}}
	}
	return m.sessions[id]
}

// readChunk reads the next chunk of a session's log. It stores an [EventsLost] for any gap before the chunk,
// and notes the sub-agents that the chunk's events started.
func (m *mender) readChunk(ctx context.Context, chunk store.Entry) error {
	id, _, _ := strings.Cut(strings.TrimPrefix(chunk.Key, chunkPrefix), "/")
	s := m.session(id)
	for line := range bytes.Lines(chunk.Value) {
		stored, err := parseEvent(id, chunk.Key, line)
		if err != nil {
			return err
		}
		e, err := stored.withData(ctx, m.db, id)
		if err != nil {
			return err
		}
		if e.Kind != stored.Kind { // The event became an Oversized, so one of its parts is lost.
			s.Missing++
		}
		if s.Created.IsZero() {
			s.Created = e.Time
		}
		if e.Seq > s.last+1 && e.Kind != KindEventsLost {
			s.Missing += e.Seq - 1 - s.last
			if err := m.fillGap(ctx, id, s.last, e.Seq-1, e.Time); err != nil {
				return err
			}
		}
		s.last = e.Seq
		if e.Kind == KindAgentSpawned {
			spawned, err := Decode[AgentSpawned](e)
			if err != nil {
				return err
			}
			m.session(spawned.SessionID).Parent = id
		}
	}
	return nil
}

func (m *mender) fillGap(ctx context.Context, id string, after, last uint64, at time.Time) error {
	data, _ := json.Marshal(EventsLost{Count: last - after}) // Encoding a number cannot fail.
	line, err := json.Marshal(Event{Seq: last, Time: at, Kind: KindEventsLost, Data: data})
	if err != nil {
		return err
	}
	return m.db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(chunkKey(id, last), append(line, '\n'))}})
}

// close stores the record of each closed session with LostEvents set, even if the session's old record was
// lost.
func (m *mender) close(ctx context.Context) (closed []ClosedSession, _ error) {
	for _, id := range slices.Sorted(maps.Keys(m.sessions)) {
		s := m.sessions[id]
		if !s.closed {
			continue
		}
		if parent := m.sessions[s.Parent]; s.Created.IsZero() && parent != nil {
			s.Created = parent.Created
		}
		s.LostEvents = true
		if err := m.db.Apply(ctx, store.Batch{Writes: []store.Write{setRecord(s.Session)}}); err != nil {
			return nil, err
		}
		closed = append(closed, s.ClosedSession)
	}
	slices.SortStableFunc(closed, func(a, b ClosedSession) int { return a.Created.Compare(b.Created) })
	return closed, nil
}
