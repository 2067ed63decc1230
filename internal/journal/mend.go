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
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/store"
)

// ErrLostEvents is wrapped by the error of [Open] for a session that [Mend] has closed.
var ErrLostEvents = errors.New("may have lost events when the store was damaged")

// KindEventsLost is the kind of an [EventsLost].
const KindEventsLost Kind = "events_lost"

// EventsLost stands in for events that a repair could not read. It has the last one's sequence number.
type EventsLost struct {
	Count uint64 `json:"count"`
}

// Kind implements [Data].
func (EventsLost) Kind() Kind { return KindEventsLost }

// unknownKind is the kind of a session whose record was lost.
const unknownKind = "unknown"

// A Casualty is a session that may have lost events.
type Casualty struct {
	Session
	// Missing counts the events that later ones show to be lost. A lost end leaves no such trace.
	Missing uint64
}

// Mend closes for good each session that a repair of the store may have left incomplete, and returns
// them, oldest first. Such a log cannot show which calls have had their effects, so any call that
// continued it could be a repeat. No other process may be using db.
//
// A sub-agent's loss closes its ancestors too, since a parent that is resumed carries on its children,
// and starts afresh one whose log is gone. A sub-agent runs only under its parent, so the descendants
// of a closed session need no closing.
func Mend(ctx context.Context, db store.Store, loss store.Loss) ([]Casualty, error) {
	m := mending{db: db, sessions: map[string]*remains{}}
	for record, err := range Sessions(ctx, db) {
		if err != nil {
			return nil, err
		}
		m.sessions[record.ID] = &remains{Casualty: Casualty{Session: record}, recorded: true}
	}
	for chunk, err := range store.All(ctx, db, store.Range{Prefix: chunkPrefix}) {
		if err != nil {
			return nil, err
		}
		if err := m.follow(ctx, chunk); err != nil {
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

// A mending is the state of one call of [Mend].
type mending struct {
	db       store.Store
	sessions map[string]*remains
}

// remains is what is left of a session. With no record and no events, only its parent's log names it.
type remains struct {
	Casualty
	recorded bool
	last     uint64 // the last event that has been read
	closed   bool
}

func (m *mending) session(id string) *remains {
	if m.sessions[id] == nil {
		m.sessions[id] = &remains{Casualty: Casualty{Session: Session{ID: id, Kind: unknownKind}}}
	}
	return m.sessions[id]
}

// follow reads the next chunk of a log. It fills a gap before the chunk, and notes the children in it.
func (m *mending) follow(ctx context.Context, chunk store.Entry) error {
	id, _, _ := strings.Cut(strings.TrimPrefix(chunk.Key, chunkPrefix), "/")
	s := m.session(id)
	for line := range bytes.Lines(chunk.Value) {
		stored, err := parseEvent(id, chunk.Key, line)
		if err != nil {
			return err
		}
		e, err := stored.whole(ctx, m.db, id)
		if err != nil {
			return err
		}
		if e.Kind != stored.Kind { // it has lost a part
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

func (m *mending) fillGap(ctx context.Context, id string, after, last uint64, at time.Time) error {
	data, _ := json.Marshal(EventsLost{Count: last - after}) // a number always encodes
	line, err := json.Marshal(Event{Seq: last, Time: at, Kind: KindEventsLost, Data: data})
	if err != nil {
		return err
	}
	return m.db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(chunkKey(id, last), append(line, '\n'))}})
}

// close writes the records of the closed sessions, including those whose own were lost.
func (m *mending) close(ctx context.Context) (closed []Casualty, _ error) {
	for _, id := range slices.Sorted(maps.Keys(m.sessions)) {
		s := m.sessions[id]
		if !s.closed {
			continue
		}
		if parent := m.sessions[s.Parent]; s.Created.IsZero() && parent != nil {
			s.Created = parent.Created
		}
		s.LostEvents = true
		record, _ := json.Marshal(s.Session, jsontext.AllowInvalidUTF8(true)) // strings and a time always encode
		if err := m.db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(sessionPrefix+id, record)}}); err != nil {
			return nil, err
		}
		closed = append(closed, s.Casualty)
	}
	slices.SortStableFunc(closed, func(a, b Casualty) int { return a.Created.Compare(b.Created) })
	return closed, nil
}
