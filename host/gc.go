package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/history"
	"github.com/frockhost/frockhost/host/internal/home"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// freshFor spares a blob that a build has stored and no lock or generation names yet.
const freshFor = time.Hour

// GCOptions configure [State.GC]. The zero value, or nil, removes only what can be built again.
type GCOptions struct {
	// OlderThan, if positive, also removes the failures, and the closed and finished sessions, that
	// have had nothing added for this long. A sub-agent's session stays while its parent's does. It
	// removes the private homes in which no command has run for as long, too.
	OlderThan time.Duration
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
	// Unfinished lists the closed sessions that are kept because a call in them has no result.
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
	c := &collector{State: s, GCOptions: *cmp.Or(opts, &GCOptions{}), began: time.Now(), needed: map[manifest.Digest]bool{}}
	c.report = GCReport{Blobs: []manifest.Digest{}, Sessions: []string{}, Unfinished: []string{}, Worktrees: []string{}}
	// Live blobs come before sessions, so that a host that dies meanwhile counts as one or the other.
	// Blobs go before records, since on a full disk deleting a record takes space.
	for _, step := range []func(context.Context) error{
		c.markLock, c.markLive, c.markSessions, c.noteWorktrees,
		c.sweepBlobs, c.sweepDropped, c.sweepHomes, c.sweepLocks, c.sweepSessions, c.sweepFailures,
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
	open    []string // the sessions that a process owns
	expired []StoredSession
	report  GCReport
}

func (c *collector) old(t time.Time) bool { return c.OlderThan > 0 && c.began.Sub(t) > c.OlderThan }

func (c *collector) mark(pins []composition.Pin) {
	for _, pin := range pins {
		c.needed[pin.Manifest] = true
		for _, artifact := range pin.Artifacts {
			c.needed[artifact] = true
		}
	}
}

func (c *collector) markLock(context.Context) error {
	file, err := composition.Load(c.file)
	if err != nil {
		return err
	}
	lock, err := composition.LoadLock(file.LockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c.mark(lock.Packages)
	return nil
}

func (c *collector) markLive(ctx context.Context) error {
	live, err := c.liveBlobs(ctx)
	for digest := range live {
		c.needed[digest] = true
	}
	return err
}

func (c *collector) markSessions(ctx context.Context) error {
	var inUse []string
	var children []StoredSession
	kept := map[string]bool{}
	for session, err := range c.Sessions(ctx) {
		if err != nil {
			return err
		}
		unfinished, generations, err := journal.Unfinished(ctx, c.db, session.ID)
		if err != nil {
			return err
		}
		inUse = append(inUse, generations...)
		switch {
		case session.Open:
			c.open = append(c.open, session.ID)
		case session.Kind == "subagent": // finished or not, it is needed for as long as its parent is
			children = append(children, session)
			continue
		case unfinished:
			c.report.Unfinished = append(c.report.Unfinished, session.ID)
		case c.old(session.Updated):
			c.expired = append(c.expired, session)
			continue
		}
		kept[session.ID] = true
	}
	if err := c.markChildren(ctx, children, kept); err != nil {
		return err
	}
	records, err := history.All(ctx, c.db)
	for _, r := range records {
		if slices.Contains(inUse, string(r.ID)) {
			c.mark(r.Pins)
		}
	}
	return err
}

// markChildren expires the old sessions of sub-agents that descend from none that is kept.
func (c *collector) markChildren(ctx context.Context, children []StoredSession, kept map[string]bool) error {
	for _, child := range children {
		if c.old(child.Updated) {
			c.expired = append(c.expired, child)
		} else {
			kept[child.ID] = true
		}
	}
	for spared := true; spared; { // one level of descent at least, each time
		spared = false
		var rest []StoredSession
		for _, session := range c.expired {
			record, err := journal.Lookup(ctx, c.db, session.ID)
			switch {
			case errors.Is(err, journal.ErrNoSession):
			case err != nil:
				return err
			case session.Kind == "subagent" && kept[record.Parent]:
				kept[session.ID], spared = true, true
			default:
				rest = append(rest, session)
			}
		}
		c.expired = rest
	}
	return nil
}

// noteWorktrees lists those that no running sub-agent has. Each is named by its sub-agent's session.
func (c *collector) noteWorktrees(context.Context) error {
	dirs, err := worktree.Unfinished(filepath.Join(c.dir, worktree.Folder))
	for session, dir := range dirs {
		if !slices.Contains(c.open, session) {
			c.report.Worktrees = append(c.report.Worktrees, dir)
		}
	}
	slices.Sort(c.report.Worktrees)
	return err
}

func (c *collector) sweepBlobs(context.Context) error {
	folder, err := blobs.Open(filepath.Join(c.dir, "blobs"))
	if err != nil {
		return err
	}
	entries, err := folder.List()
	if err != nil {
		return err
	}
	for _, blob := range entries {
		stored, err := folder.ModTime(blob.Digest)
		if c.needed[blob.Digest] || err != nil || c.began.Sub(stored) < freshFor {
			continue
		}
		if !c.DryRun {
			if err := folder.Remove(blob.Digest); err != nil {
				return fmt.Errorf("remove an unused blob: %w", err)
			}
		}
		c.report.Blobs = append(c.report.Blobs, blob.Digest)
		c.report.Bytes += blob.Size
	}
	c.report.Trees, err = tree.Sweep(filepath.Join(c.dir, tree.Folder), func(d manifest.Digest) bool {
		return c.needed[d] || folder.Has(d) && !slices.Contains(c.report.Blobs, d)
	}, c.DryRun)
	if err != nil {
		return fmt.Errorf("remove an unused copy of a server: %w", err)
	}
	return nil
}

func (c *collector) sweepHomes(context.Context) (err error) {
	if c.OlderThan <= 0 {
		return nil
	}
	if c.report.Homes, err = home.SweepCommands(c.dir, c.began.Add(-c.OlderThan), c.DryRun); err != nil {
		return fmt.Errorf("remove the unused home of a command: %w", err)
	}
	return nil
}

func (c *collector) sweepLocks(context.Context) (err error) {
	c.report.Locks, err = statedir.Sweep(c.dir, c.DryRun)
	return err
}

func (c *collector) sweepSessions(ctx context.Context) error {
	for _, session := range c.expired {
		if !c.DryRun {
			if removed, err := journal.Remove(ctx, c.db, c.dir, session.ID, session.Events); err != nil {
				return err
			} else if !removed {
				continue
			}
		}
		c.report.Sessions = append(c.report.Sessions, session.ID)
	}
	return nil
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
	if c.report.Failures = len(deletes); c.DryRun {
		return nil
	}
	for batch := range slices.Chunk(deletes, 4096) {
		if err := c.db.Apply(ctx, store.Batch{Writes: batch}); err != nil {
			return err
		}
	}
	return nil
}
