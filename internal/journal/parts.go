package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/internal/store"
)

// The data of an event that is larger than a chunk is stored in parts, and the event's line gives only its
// size, as "apart". The database holds a whole value from each file that it merges, and there may be
// dozens of files, so values of many megabytes would make its memory grow with the load.
//
// The parts are stored before the line. If a crash comes between, nothing refers to them, and they are
// overwritten or removed with the session.

const (
	partPrefix = "log-part/"
	partSize   = 256 << 10
)

func partsOf(id string) string { return partPrefix + id + "/" }

func partKey(id string, seq uint64, n int) string {
	return fmt.Sprintf("%s%016x/%04x", partsOf(id), seq, n)
}

// queueParts queues the data of the last event. The caller holds w.mu.
func (w *Writer) queueParts(data []byte) {
	w.queueRecord() // or a crash could leave parts that belong to no session
	n := 0
	for part := range slices.Chunk(data, partSize) {
		w.sealed = append(w.sealed, store.Set(partKey(w.session.ID, w.last, n), part))
		n++
	}
	w.addBacklog(len(data))
}

// A storedEvent is one line of a chunk.
type storedEvent struct {
	Event
	// Apart is the size of the data, if that is stored in parts.
	Apart int `json:"apart"`
}

// whole returns the event with its data. If a part has been lost to damage, the event becomes an
// [Oversized], so that the rest of the log can be read and nothing takes a piece for the whole.
func (e storedEvent) whole(ctx context.Context, db store.Store, id string) (Event, error) {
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
