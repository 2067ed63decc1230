package schedule

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

// A Doubtful is a schedule whose stored entry may be older than the truth.
type Doubtful struct {
	Entry
	// Skipped says that its call at Next may have been made, and now will not be.
	Skipped bool
}

// Mend returns the schedules that a repair of the store may have left out of date. The claim of an
// occurrence that is due may be what was lost, so Mend passes over that occurrence as if it had fired.
// One that is still ahead cannot have fired, and stays. No other process may be using db.
func Mend(ctx context.Context, db store.Store, loss store.Loss, now time.Time) (doubtful []Doubtful, _ error) {
	entries, err := List(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if !loss.Touches(e.stored.Key) {
			continue
		}
		due := !e.Next.After(now)
		doubtful = append(doubtful, Doubtful{Entry: e, Skipped: due})
		if !due {
			continue
		}
		next, _ := e.following(now) // the zero time, which removes it, if its expression no longer parses
		if err := move(ctx, db, e, next); err != nil {
			return nil, err
		}
	}
	return doubtful, nil
}
