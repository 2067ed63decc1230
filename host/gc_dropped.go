package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/history"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/store"
)

// A DroppedPackage is a package that has data in the state folder, and that no composition of the
// project lists.
type DroppedPackage struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	// InUse reports that its data is kept, because one of its programs is still running.
	InUse bool `json:"inUse,omitempty"`
	// MovedTo, if set, reports that its data is kept, because it may have become the package with this
	// source. Locking that one, and then adopting or declining the data, settles it.
	MovedTo string `json:"movedTo,omitempty"`
}

// sweepDropped removes the data of dropped packages, if that is asked for. It reads all that it needs
// before it deletes, since each deleted range slows the reads that follow. The index forgets the
// packages last, so a sweep that is cut short can be run again.
func (c *collector) sweepDropped(ctx context.Context) error {
	c.report.Dropped = []DroppedPackage{}
	if !c.Dropped {
		return nil
	}
	p, review, err := c.lockedProject(ctx)
	if err != nil {
		return err
	}
	earlier, err := c.everPinned(ctx)
	if err != nil {
		return err
	}
	dropped, err := p.Dropped(ctx, review.File, earlier)
	if err != nil {
		return err
	}
	homes, err := homesByOwner(c.dir)
	if err != nil {
		return err
	}

	var removed []project.Dropped
	var deletes []store.Write
	for _, d := range dropped {
		if d.MovedTo != "" {
			c.report.Dropped = append(c.report.Dropped, DroppedPackage{ID: d.ID, Source: d.Source, MovedTo: d.MovedTo})
			continue
		}
		hadHome, err := c.removeHomes(homes[d.Owners[0].Key()])
		if errors.Is(err, program.ErrHomeInUse) {
			c.report.Dropped = append(c.report.Dropped, DroppedPackage{ID: d.ID, Source: d.Source, InUse: true})
			continue
		} else if err != nil {
			return fmt.Errorf("remove the home of %s: %w", d.ID, err)
		}
		stored, err := c.deletesFor(ctx, d)
		if err != nil {
			return err
		}
		if hadHome || len(stored) > 0 {
			c.report.Dropped = append(c.report.Dropped, DroppedPackage{ID: d.ID, Source: d.Source})
		}
		removed, deletes = append(removed, d), append(deletes, stored...)
	}
	if c.DryRun {
		return nil
	}
	for batch := range slices.Chunk(deletes, 4096) {
		if err := c.db.Apply(ctx, store.Batch{Writes: batch, Sync: true}); err != nil {
			return err
		}
	}
	return p.Forget(ctx, review.File, removed)
}

// everPinned returns the packages of every generation. Release 0.1.0 kept no other list of them.
func (c *collector) everPinned(ctx context.Context) (packages []project.Package, _ error) {
	records, err := history.All(ctx, c.db)
	for _, r := range records {
		packages = append(packages, project.Pinned(r.Pins)...)
	}
	return packages, err
}

func homesByOwner(stateDir string) (map[string][]program.Home, error) {
	all, err := program.Homes(stateDir)
	homes := map[string][]program.Home{}
	for _, h := range all {
		homes[h.Owner] = append(homes[h.Owner], h)
	}
	return homes, err
}

func (c *collector) removeHomes(homes []program.Home) (found bool, _ error) {
	for _, h := range homes {
		was, err := h.Remove(time.Now(), c.DryRun)
		if err != nil {
			return false, err
		}
		found = found || was
	}
	return found, nil
}

// deletesFor returns the writes that remove what d has in the database.
func (c *collector) deletesFor(ctx context.Context, d project.Dropped) (deletes []store.Write, _ error) {
	prefixes := []string{binding.StorePrefix(d.Owners[0]), binding.NotificationPrefix(d.Owners[0])}
	for _, owner := range d.Owners {
		prefixes = append(prefixes, schedule.Prefix(owner))
	}
	for _, prefix := range prefixes {
		first, err := c.db.Scan(ctx, store.Range{Prefix: prefix, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(first) > 0 {
			deletes = append(deletes, store.DeletePrefix(prefix))
		}
	}
	return deletes, nil
}
