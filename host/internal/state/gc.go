package state

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/manifest"
)

// GCOptions say what a collection of garbage removes. The zero value removes only what can be built again.
type GCOptions struct {
	// OlderThan, if positive, also removes the failures, and the closed and finished sessions, that have had
	// nothing added for this long. A sub-agent's session stays while its parent's does. The private homes in
	// which no command has run for this long are removed too, and so is the code that older updates replaced.
	OlderThan time.Duration
	// Unfinished, together with OlderThan, also removes old sessions that were cut off in a run, or in a call
	// that may have had effects. Such a run can then not be resumed, and such a call has no record.
	Unfinished bool
	// Dropped also removes the store, homes, schedules and notifications of each package that the project
	// once had and that none of its compositions lists any longer. The composition must be locked.
	Dropped bool
	// DryRun reports what would be removed, and removes nothing.
	DryRun bool
}

// A GCReport says what was removed, and what was kept that a person may want to look at.
type GCReport struct {
	Blobs []manifest.Digest `json:"blobs"`
	// Bytes is the total size of the blobs.
	Bytes int64 `json:"bytes"`
	// Trees counts the unpacked copies of wrapped servers, which are removed with their blobs.
	Trees int `json:"trees"`
	// Commits counts the fetched commits of git repositories.
	Commits  int      `json:"commits"`
	Sessions []string `json:"sessions"`
	Failures int      `json:"failures"`
	// Questions counts the stored requests for approval that had been answered or had expired.
	Questions int `json:"questions"`
	// Homes counts the private homes of commands.
	Homes int `json:"homes"`
	// Dropped lists the packages whose data [GCOptions.Dropped] removes.
	Dropped []DroppedPackage `json:"dropped"`
	// Locks counts the lock files of processes that were killed.
	Locks int `json:"locks"`
	// Placeholders lists the dangling links that release 0.1.0 had left in the user's folders.
	Placeholders []string `json:"placeholders,omitempty"`
	// Unfinished lists the closed sessions that are kept because they were cut off in a run, or in a
	// call that may have had effects.
	Unfinished []string `json:"unfinished"`
	// Worktrees lists the folders that are kept because they may hold the work of a sub-agent that was cut off.
	Worktrees []string `json:"worktrees"`
}

// A collector is one run of [Folder.GC]. It first marks all that is needed, and then sweeps the rest.
type collector struct {
	*Folder
	GCOptions
	file    *composition.File
	began   time.Time
	needed  BlobSet
	open    map[string]bool // The ids of the sessions that some process owns.
	expired []StoredSession
	report  GCReport
}

// GC removes what nothing needs. path is the composition whose lock says which code is needed.
func (f *Folder) GC(ctx context.Context, path string, opts GCOptions) (*GCReport, error) {
	if opts.Unfinished && opts.OlderThan <= 0 {
		return nil, errors.New("GCOptions.Unfinished needs OlderThan")
	}
	file, err := composition.Load(path)
	if err != nil {
		return nil, err
	}
	c := &collector{Folder: f, GCOptions: opts, file: file, began: time.Now(), needed: BlobSet{}, open: map[string]bool{}}
	c.report = GCReport{Blobs: []manifest.Digest{}, Sessions: []string{}, Dropped: []DroppedPackage{}, Unfinished: []string{}, Worktrees: []string{}}
	// Live blobs are marked before sessions, so that a host which dies meanwhile has its code kept by one or
	// the other. Blobs are swept before records, since on a full disk even deleting a record takes space.
	for _, step := range []func(context.Context) error{
		c.markLock, c.markLive, c.markCheckpoints, c.markSessions, c.noteWorktrees,
		c.sweepBlobs, c.sweepFetched, c.sweepDropped, c.sweepHomes, c.sweepLocks, c.sweepSessions, c.sweepFailures, c.sweepQuestions, c.sweepPlaceholders,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return &c.report, nil
}

func (c *collector) old(t time.Time) bool { return c.OlderThan > 0 && c.began.Sub(t) > c.OlderThan }

// apply makes deletions in batches of a bounded size, unless this is a dry run.
func (c *collector) apply(ctx context.Context, deletes []store.Write, sync bool) error {
	if c.DryRun {
		return nil
	}
	for batch := range slices.Chunk(deletes, 4096) {
		if err := c.Store.Apply(ctx, store.Batch{Writes: batch, Sync: sync}); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) sweepHomes(context.Context) (err error) {
	if c.OlderThan <= 0 {
		return nil
	}
	c.report.Homes, err = program.SweepCommandHomes(c.Dir, c.began.Add(-c.OlderThan), c.DryRun)
	if err != nil {
		return fmt.Errorf("remove the unused home of a command: %w", err)
	}
	return nil
}

func (c *collector) sweepLocks(ctx context.Context) (err error) {
	c.report.Locks, err = c.Locks.Sweep(ctx, c.DryRun)
	return err
}

func (c *collector) sweepFailures(ctx context.Context) error {
	if c.OlderThan <= 0 {
		return nil
	}
	var deletes []store.Write
	older := store.Range{Prefix: failurePrefix, After: failureKeyAt(c.began.Add(-c.OlderThan)), Reverse: true}
	for entry, err := range store.All(ctx, c.Store, older) {
		if err != nil {
			return err
		}
		deletes = append(deletes, store.Delete(entry.Key))
	}
	c.report.Failures = len(deletes)
	return c.apply(ctx, deletes, false)
}

func (c *collector) sweepPlaceholders(context.Context) (err error) {
	c.report.Placeholders, err = RemovePlaceholders(c.file, c.DryRun)
	return err
}

// RemovePlaceholders removes the dangling links that release 0.1.0 left in a composition's folder and in its
// granted folders if it was killed. It returns their paths, sorted. With dryRun it removes nothing.
func RemovePlaceholders(file *composition.File, dryRun bool) (removed []string, err error) {
	var dirs []string
	for _, p := range fsgrant.Protected(file, "") { // A placeholder stood at a protected path, or on the way to one.
		dirs = append(dirs, filepath.Dir(p.Path))
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		paths, dirErr := sandbox.RemovePlaceholders(dir, dryRun)
		removed, err = append(removed, paths...), errors.Join(err, dirErr)
	}
	slices.Sort(removed)
	return removed, err
}
