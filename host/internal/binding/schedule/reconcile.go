package schedule

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

// An Uncertain is a schedule whose stored entry may be out of date after a repair of the store.
type Uncertain struct {
	Entry
	// Skipped is set if the call that was due at Next may already have been made, and so will not be made now.
	Skipped bool
}

// Reconcile returns the schedules that a repair of the store may have left out of date. A write that the repair
// lost may be the one that recorded a due call as made, so Reconcile skips each due call of those schedules, and
// never risks making it twice. A call that is not yet due cannot have been made, and stays. No other process may
// be using db.
func Reconcile(ctx context.Context, db store.Store, loss store.Loss, now time.Time) (uncertain []Uncertain, _ error) {
	entries, err := List(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if !loss.Touches(e.stored.Key) {
			continue
		}
		due := !e.Next.After(now)
		uncertain = append(uncertain, Uncertain{Entry: e, Skipped: due})
		if !due {
			continue
		}
		// If the cron expression no longer parses, next is the zero time, which removes the schedule.
		next, _ := e.following(now)
		if err := move(ctx, db, e, next); err != nil {
			return nil, err
		}
	}
	return uncertain, nil
}
