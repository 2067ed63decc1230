package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/frockhost/frockhost/internal/store"
)

// removeBatch is how many sessions one batch deletes. After each batch that deletes a prefix, pebble's next
// read sorts all recently deleted prefixes again, so one batch per session would take quadratic time. The
// number cannot be much larger, because each session in a batch needs a lock, and so an open file.
const removeBatch = 200

// A Removal names a session to delete, and the last event that the caller has seen in it.
type Removal struct {
	ID   string
	Last uint64
}

// Remove deletes sessions, and returns the ids of those that it deleted. It skips a session that a writer has
// open, or that has gained events since the caller looked at it.
func Remove(ctx context.Context, db store.Store, locks store.Locks, sessions []Removal) ([]string, error) {
	var removed []string
	for batch := range slices.Chunk(sessions, removeBatch) {
		ids, err := removeTogether(ctx, db, locks, batch)
		if err != nil {
			return removed, err
		}
		removed = append(removed, ids...)
	}
	return removed, nil
}

func removeTogether(ctx context.Context, db store.Store, locks store.Locks, sessions []Removal) (removed []string, _ error) {
	var deletes []store.Write
	for _, s := range sessions {
		unlock, err := lock(ctx, locks, s.ID)
		if errors.Is(err, store.ErrHeld) {
			continue
		} else if err != nil {
			return nil, err
		}
		defer unlock() // Each session's lock must be kept until the batch is applied.
		last, err := lastSeq(ctx, db, s.ID)
		if err != nil {
			return nil, err
		}
		if last == s.Last {
			removed = append(removed, s.ID)
			deletes = append(deletes, store.Delete(sessionPrefix+s.ID), store.Delete(ownerPrefix+s.ID),
				store.DeletePrefix(chunksOf(s.ID)), store.DeletePrefix(partsOf(s.ID)), store.DeletePrefix(statesOf(s.ID)))
		}
	}
	return removed, db.Apply(ctx, store.Batch{Writes: deletes})
}
