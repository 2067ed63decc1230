package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

const pollEvery = 50 * time.Millisecond

func lock(ctx context.Context, locks store.Locks, id string) (unlock func(), err error) {
	unlock, err = locks.Lock(ctx, sessionPrefix+id)
	if errors.Is(err, store.ErrHeld) {
		return nil, fmt.Errorf("session %s is in use: %w", id, err)
	}
	return unlock, err
}

// Owned reports whether a [Writer], in any process, has the session open now.
func Owned(ctx context.Context, locks store.Locks, id string) (bool, error) {
	return locks.Held(ctx, sessionPrefix+id)
}

// Follow is like [Read], but waits for more events for as long as a [Writer] has the session open.
func Follow(ctx context.Context, db store.Store, locks store.Locks, id string, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for seen := after; ; {
			// A writer stores its last events before it releases the lock. Testing the lock before reading
			// therefore misses no event.
			owned, err := Owned(ctx, locks, id)
			if err != nil {
				yield(Event{}, err)
				return
			}
			for e, err := range Read(ctx, db, id, seen) {
				if !yield(e, err) || err != nil {
					return
				}
				seen = e.Seq
			}
			if !owned {
				return
			}
			select {
			case <-time.After(pollEvery):
			case <-ctx.Done():
				yield(Event{}, context.Cause(ctx))
				return
			}
		}
	}
}
