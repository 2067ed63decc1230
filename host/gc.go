package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/manifest"
)

// GCOptions configure [State.GC]. The zero value, or nil, removes only what can be built again.
type GCOptions struct {
	// OlderThan, if positive, also removes the failures, and the closed and finished sessions, that
	// have had nothing added for this long. A sub-agent's session stays while its parent's does. It
	// removes the private homes in which no command has run for as long, too.
	OlderThan time.Duration
	// Unfinished extends OlderThan, which it needs, to the sessions that were cut off in a run, or in a
	// call that may have had effects. Such a run can then not be resumed, and such a call has no record.
	Unfinished bool
	// Dropped also removes the store, homes, schedules and notifications of each package that the project
	// has had and none of its compositions lists. The composition must be locked.
	Dropped bool
	// DryRun reports what would be removed, and removes nothing.
	DryRun bool
}

// A GCReport says what was removed, and what was kept that a person may want to look at.
type GCReport struct {
	Blobs []manifest.Digest `json:"blobs"`
	// Bytes is the size of Blobs.
	Bytes int64 `json:"bytes"`
	// Trees counts the unpacked copies of wrapped servers, which go with their blobs.
	Trees    int      `json:"trees"`
	Sessions []string `json:"sessions"`
	Failures int      `json:"failures"`
	// Homes counts the private homes of commands.
	Homes int `json:"homes"`
	// Dropped lists the packages whose data [GCOptions.Dropped] removes.
	Dropped []DroppedPackage `json:"dropped"`
	// Locks counts the lock files of processes that were killed.
	Locks int `json:"locks"`
	// Placeholders lists the links that [RemovePlaceholders] removes from the user's folders.
	Placeholders []string `json:"placeholders,omitempty"`
	// Unfinished lists the closed sessions that are kept because they were cut off in a run, or in a
	// call that may have had effects.
	Unfinished []string `json:"unfinished"`
	// Worktrees lists the folders that are kept because they may hold the work of a sub-agent that was cut off.
	Worktrees []string `json:"worktrees"`
}

// GC removes what nothing needs. It spares the blobs of the composition's lock, of generations that are
// live in any process, of the last good one and of unfinished sessions, and those stored in the last
// hour. It may run beside hosts, and opts may be nil.
//
// It removes nothing if it cannot read the composition, or a lock that exists.
func (s *State) GC(ctx context.Context, opts *GCOptions) (*GCReport, error) {
	c := &collector{State: s, GCOptions: *cmp.Or(opts, &GCOptions{}), began: time.Now(), needed: map[manifest.Digest]bool{}, open: map[string]bool{}}
	if c.Unfinished && c.OlderThan <= 0 {
		return nil, errors.New("GCOptions.Unfinished needs OlderThan")
	}
	c.report = GCReport{Blobs: []manifest.Digest{}, Sessions: []string{}, Unfinished: []string{}, Worktrees: []string{}}
	// Live blobs come before sessions, so that a host that dies meanwhile counts as one or the other.
	// Blobs go before records, since on a full disk deleting a record takes space.
	for _, step := range []func(context.Context) error{
		c.markLock, c.markLive, c.markSessions, c.noteWorktrees,
		c.sweepBlobs, c.sweepDropped, c.sweepHomes, c.sweepLocks, c.sweepSessions, c.sweepFailures, c.sweepPlaceholders,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return &c.report, nil
}

// A collector is one run of GC.
type collector struct {
	*State
	GCOptions
	began   time.Time
	needed  map[manifest.Digest]bool
	open    map[string]bool // the sessions that a process owns
	expired []StoredSession
	report  GCReport
}

func (c *collector) old(t time.Time) bool { return c.OlderThan > 0 && c.began.Sub(t) > c.OlderThan }

func (c *collector) sweepHomes(context.Context) (err error) {
	if c.OlderThan <= 0 {
		return nil
	}
	c.report.Homes, err = program.SweepCommandHomes(c.dir, c.began.Add(-c.OlderThan), c.DryRun)
	if err != nil {
		return fmt.Errorf("remove the unused home of a command: %w", err)
	}
	return nil
}

func (c *collector) sweepLocks(ctx context.Context) (err error) {
	c.report.Locks, err = c.locks.Sweep(ctx, c.DryRun)
	return err
}

func (c *collector) sweepFailures(ctx context.Context) error {
	if c.OlderThan <= 0 {
		return nil
	}
	// Keys start with the time, so the old ones are those before this key.
	cutoff := fmt.Sprintf("%s%016x", failurePrefix, max(c.began.Add(-c.OlderThan).UnixNano(), 0))
	var deletes []store.Write
	for entry, err := range store.All(ctx, c.db, store.Range{Prefix: failurePrefix, After: cutoff, Reverse: true}) {
		if err != nil {
			return err
		}
		deletes = append(deletes, store.Delete(entry.Key))
	}
	c.report.Failures = len(deletes)
	if c.DryRun {
		return nil
	}
	for batch := range slices.Chunk(deletes, 4096) {
		if err := c.db.Apply(ctx, store.Batch{Writes: batch}); err != nil {
			return err
		}
	}
	return nil
}
