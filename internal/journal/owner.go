package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

const pollEvery = 50 * time.Millisecond

func lock(stateDir, id string) (unlock func(), err error) {
	unlock, err = statedir.Lock(stateDir, sessionPrefix+id)
	if held, ok := errors.AsType[*statedir.HeldError](err); ok {
		return nil, fmt.Errorf("session %s is in use: %w", id, held)
	}
	return unlock, err
}

// Owned reports whether a [Writer], in any process, has the session now.
func Owned(stateDir, id string) (bool, error) { return statedir.InUse(stateDir, sessionPrefix+id) }

// Follow is like [Read], but waits for more events for as long as the session has an owner.
func Follow(ctx context.Context, db store.Store, stateDir, id string, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for seen := after; ; {
			// An owner stores its last events before it lets go, so ask first and read second.
			owned, err := Owned(stateDir, id)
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
