// Package journal keeps each session's append-only log in the store.
//
// A session has one record and any number of chunks. A chunk holds consecutive events as JSON lines,
// under the sequence number of its last one, so a reader can start anywhere with one scan and a busy
// session costs one write for many events. Sequence numbers start at 1 and have no gaps, except
// where an [EventsLost] stands for several.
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

// A Session is the record of one log.
type Session struct {
	ID string `json:"id"`
	// Kind says what began it, such as "call" or "mcp".
	Kind    string    `json:"kind"`
	Created time.Time `json:"created"`
	// Parent is the session of a sub-agent's parent.
	Parent string `json:"parent,omitempty"`
	// LostEvents says that [Mend] has closed the session.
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

// The length is checked apart: as a counted repeat it would compile to 5 MB, at every start.
var idPattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`)

// CheckID reports whether id can name a session.
func CheckID(id string) error {
	if utf8.RuneCountInString(id) > 128 || !idPattern.MatchString(id) {
		return fmt.Errorf("%.140q cannot name a session: use up to 128 letters, digits, '.', '_' and '-', starting with a letter or digit", id)
	}
	return nil
}

func chunksOf(id string) string { return chunkPrefix + id + "/" }

func statesOf(id string) string { return statePrefix + id + "/" }

// StateKey returns the key of what a session keeps for a package. [Remove] deletes it with the session.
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

// Sessions yields every session's record, by id. An error is the last thing it yields.
func Sessions(ctx context.Context, db store.Store) iter.Seq2[Session, error] {
	return store.Decoded[Session](ctx, db, store.Range{Prefix: sessionPrefix})
}

// Last returns the sequence number of a session's last stored event, or 0.
func Last(ctx context.Context, db store.Store, id string) (uint64, error) {
	page, err := db.Scan(ctx, store.Range{Prefix: chunksOf(id), Reverse: true, Limit: 1})
	if err != nil || len(page) == 0 {
		return 0, err
	}
	return strconv.ParseUint(page[0].Key[len(chunksOf(id)):], 16, 64)
}

// Latest returns a session's last stored event. Its Seq is 0 if there is none.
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
	return e.whole(ctx, db, id)
}

func parseEvent(id, chunk string, line []byte) (storedEvent, error) {
	var e storedEvent
	if err := jsonv2.Unmarshal(line, &e); err != nil {
		return storedEvent{}, fmt.Errorf("the log of session %s is damaged at %s: %w", id, chunk, err)
	}
	return e, nil
}

// Read yields the events of a session that follow after. An error is the last thing it yields.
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
				e, err := stored.whole(ctx, db, id)
				if !yield(e, err) || err != nil {
					return
				}
			}
		}
	}
}
