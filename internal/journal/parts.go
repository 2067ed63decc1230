package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/internal/store"
)

// The data of an event that is larger than a chunk is stored in parts, and the event's line gives only the
// data's size, as "apart". The reason is memory: while pebble merges files, of which there may be dozens, it
// holds a whole value from each, so values of many megabytes would make its memory grow with the load.
//
// The parts are stored before the event's line. If a crash comes between the two, nothing refers to the parts,
// and they are later overwritten or removed with the session.

const (
	partPrefix = "log-part/"
	partSize   = 256 << 10
)

func partsOf(id string) string { return partPrefix + id + "/" }

func partKey(id string, seq uint64, n int) string {
	return fmt.Sprintf("%s%016x/%04x", partsOf(id), seq, n)
}

// queueParts splits the data of the event that is being appended into parts, and queues them. The caller
// holds w.mu.
func (w *Writer) queueParts(data []byte) {
	w.queueRecord() // The session's record goes first, so that a crash cannot leave parts with no session.
	n := 0
	for part := range slices.Chunk(data, partSize) {
		w.sealed = append(w.sealed, store.Set(partKey(w.session.ID, w.last, n), part))
		n++
	}
	w.addBacklog(len(data))
}

// A storedEvent is an event as one line of a chunk holds it, which for a large event is without its data.
type storedEvent struct {
	Event
	// Apart is the size of the event's data if the data is stored in parts, and otherwise 0.
	Apart int `json:"apart"`
}

// withData returns the event with its data, which it reads from the parts if the event has any. If a part has
// been lost to damage, withData returns an [Oversized] instead, so that the rest of the log stays readable
// and incomplete data is never taken for complete.
func (e storedEvent) withData(ctx context.Context, db store.Store, id string) (Event, error) {
	if e.Apart <= 0 {
		return e.Event, nil
	}
	e.Data = make([]byte, 0, min(e.Apart, maxEvent))
	for n := 0; len(e.Data) < e.Apart; n++ {
		part, err := db.Get(ctx, partKey(id, e.Seq, n))
		if errors.Is(err, store.ErrNotFound) {
			data, err := json.Marshal(Oversized{Was: e.Kind, Bytes: e.Apart})
			return Event{Seq: e.Seq, Time: e.Time, Kind: KindOversized, Data: data}, err
		} else if err != nil {
			return Event{}, err
		}
		e.Data = append(e.Data, part...)
	}
	return e.Event, nil
}
