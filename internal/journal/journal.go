// Package journal keeps each session's append-only log of events in a [store.Store].
//
// The log is the only record of what a session did. After a crash it decides which calls may be repeated, so
// a call's intent must be on the disk before the call has effects. Yet most events belong to calls that only
// read, and those calls must not wait for the store. So a [Writer] queues events in memory and stores them in
// the background, and a caller waits only where it needs an event to be durable.
//
// # Invariants
//
//   - A session has one writer at a time, across processes.
//   - Events are stored in order, so a crash loses only the end of a log.
//   - Sequence numbers start at 1 and have no gaps, except where an [EventsLost] stands for several events.
//   - A session whose log may have lost events to damage can be read but never continued. See [Mend].
//
// # Steps
//
//  1. [Create] or [Open] takes the session's lock. For an existing session, Open also stores a random owner
//     token, which every later write requires. That shuts out a late write from an earlier owner.
//  2. [Writer.Append] numbers an event and adds it, as a line of JSON, to the open chunk in memory.
//  3. A timer, [Writer.Flush] or [Writer.Sync] seals the chunk and stores it under the number of its last
//     event. A busy session thus costs one write for many events, and [Read] can start anywhere with one scan.
//  4. [Writer.Close] stores what is left and releases the lock, which ends any [Follow].
//
// # Keys
//
//	session/ID               the [Session] record
//	owner/ID                 the owner token
//	log/ID/SEQ               a chunk of events
//	log-part/ID/SEQ/N        a part of one large event
//	session-state/ID/SOURCE  what a package keeps in the session
package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/internal/store"
)

const (
	sessionPrefix = "session/"
	chunkPrefix   = "log/"
	ownerPrefix   = "owner/"
	statePrefix   = "session-state/"
)

// ErrNoSession is wrapped by the error for a session that the store does not have.
var ErrNoSession = errors.New("no such session")

// A Session is the stored record that describes one log.
type Session struct {
	ID string `json:"id"`
	// Kind says what began the session, such as "call" or "mcp".
	Kind    string    `json:"kind"`
	Created time.Time `json:"created"`
	// Parent is set in a sub-agent's session, and is the id of the session that started the sub-agent.
	Parent string `json:"parent,omitempty"`
	// LostEvents says that the log may have lost events to damage, so [Mend] has closed the session for good.
	LostEvents bool `json:"lostEvents,omitempty"`
}

// An Event is one entry of a log.
type Event struct {
	Seq  uint64          `json:"seq"`
	Time time.Time       `json:"time"`
	Kind Kind            `json:"kind"`
	Data json.RawMessage `json:"data"`
}

// Decode returns an event's data as T. Fields that a later release added are ignored.
func Decode[T Data](e Event) (T, error) {
	var data T
	if err := jsonv2.Unmarshal(e.Data, &data); err != nil {
		return data, fmt.Errorf("event %d (%s): %w", e.Seq, e.Kind, err)
	}
	return data, nil
}

// idPattern matches a session's id. CheckID tests the length separately, because a counted repeat would make
// the pattern compile to 5 MB at every start.
var idPattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`)

// CheckID returns an error if id is not a valid session id.
func CheckID(id string) error {
	if utf8.RuneCountInString(id) > 128 || !idPattern.MatchString(id) {
		return fmt.Errorf("%.140q cannot name a session: use up to 128 letters, digits, '.', '_' and '-', starting with a letter or digit", id)
	}
	return nil
}

func chunksOf(id string) string { return chunkPrefix + id + "/" }

func statesOf(id string) string { return statePrefix + id + "/" }

// StateKey returns the key under which the package with this source keeps its state in session id. [Remove]
// deletes that state with the session.
func StateKey(id, source string) string { return statesOf(id) + source }

func chunkKey(id string, last uint64) string { return fmt.Sprintf("%s%016x", chunksOf(id), last) }

// Lookup returns a session's record.
func Lookup(ctx context.Context, db store.Store, id string) (Session, error) {
	var s Session
	value, err := db.Get(ctx, sessionPrefix+id)
	if errors.Is(err, store.ErrNotFound) {
		return s, fmt.Errorf("%w: %q", ErrNoSession, id)
	} else if err != nil {
		return s, err
	}
	if err := jsonv2.Unmarshal(value, &s); err != nil {
		return s, fmt.Errorf("the record of session %s is damaged: %w", id, err)
	}
	return s, nil
}

// Sessions yields every session's record, in the order of their ids. Sessions stops after it yields an error.
func Sessions(ctx context.Context, db store.Store) iter.Seq2[Session, error] {
	return store.Decoded[Session](ctx, db, store.Range{Prefix: sessionPrefix})
}

// lastSeq returns the sequence number of a session's last stored event, or 0 if the session has none.
func lastSeq(ctx context.Context, db store.Store, id string) (uint64, error) {
	page, err := db.Scan(ctx, store.Range{Prefix: chunksOf(id), Reverse: true, Limit: 1})
	if err != nil || len(page) == 0 {
		return 0, err
	}
	return strconv.ParseUint(page[0].Key[len(chunksOf(id)):], 16, 64)
}

// Latest returns a session's last stored event, or an event whose Seq is 0 if the session has none.
func Latest(ctx context.Context, db store.Store, id string) (Event, error) {
	page, err := db.Scan(ctx, store.Range{Prefix: chunksOf(id), Reverse: true, Limit: 1})
	if err != nil || len(page) == 0 {
		return Event{}, err
	}
	lines := bytes.TrimSuffix(page[0].Value, []byte("\n"))
	e, err := parseEvent(id, page[0].Key, lines[bytes.LastIndexByte(lines, '\n')+1:])
	if err != nil {
		return Event{}, err
	}
	return e.withData(ctx, db, id)
}

func parseEvent(id, chunk string, line []byte) (storedEvent, error) {
	var e storedEvent
	if err := jsonv2.Unmarshal(line, &e); err != nil {
		return storedEvent{}, fmt.Errorf("the log of session %s is damaged at %s: %w", id, chunk, err)
	}
	return e, nil
}

// Read yields the stored events of a session whose sequence numbers are greater than after. Read stops after
// it yields an error.
func Read(ctx context.Context, db store.Store, id string, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for chunk, err := range store.All(ctx, db, store.Range{Prefix: chunksOf(id), After: chunkKey(id, after)}) {
			if err != nil {
				yield(Event{}, err)
				return
			}
			for line := range bytes.Lines(chunk.Value) {
				stored, err := parseEvent(id, chunk.Key, line)
				if err != nil {
					yield(Event{}, err)
					return
				}
				if stored.Seq <= after {
					continue
				}
				e, err := stored.withData(ctx, db, id)
				if !yield(e, err) || err != nil {
					return
				}
			}
		}
	}
}
