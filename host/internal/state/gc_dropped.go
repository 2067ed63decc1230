package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/store"
)

// A DroppedPackage is a package that has data in the state folder, and that no composition of the
// project lists.
type DroppedPackage struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	// InUse reports that the data is kept, because one of the package's programs is still running.
	InUse bool `json:"inUse,omitempty"`
	// MovedTo, if set, reports that the data is kept, because the package may have become the one with this
	// source. To settle that, lock the composition, and then adopt or decline the data.
	MovedTo string `json:"movedTo,omitempty"`
}

// sweepDropped removes the data of dropped packages, if the options ask for that. It reads all that it needs
// before it deletes, since each deleted range slows the reads that follow. The index of owners forgets the
// packages last, so a sweep that is cut short can be run again.
func (c *collector) sweepDropped(ctx context.Context) error {
	if !c.Dropped {
		return nil
	}
	p, _, err := c.lockedProject(ctx, c.file.Path())
	if err != nil {
		return err
	}
	earlier, err := c.everPinned(ctx)
	if err != nil {
		return err
	}
	dropped, err := p.Dropped(ctx, c.file, earlier)
	if err != nil {
		return err
	}
	homes, err := homesByOwner(c.Dir)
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
	if err := c.apply(ctx, deletes, true); err != nil || c.DryRun {
		return err
	}
	return p.Forget(ctx, c.file, removed)
}

// everPinned returns the packages of every generation. Release 0.1.0 kept no other list of packages.
func (c *collector) everPinned(ctx context.Context) (packages []project.Package, _ error) {
	records, err := c.records(ctx)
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

// deletesFor returns the writes that remove a dropped package's data from the database.
func (c *collector) deletesFor(ctx context.Context, d project.Dropped) (deletes []store.Write, _ error) {
	prefixes := []string{binding.StorePrefix(d.Owners[0]), binding.NotificationPrefix(d.Owners[0])}
	for _, owner := range d.Owners {
		prefixes = append(prefixes, schedule.Prefix(owner))
	}
	for _, prefix := range prefixes {
		first, err := c.Store.Scan(ctx, store.Range{Prefix: prefix, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(first) > 0 {
			deletes = append(deletes, store.DeletePrefix(prefix))
		}
	}
	return deletes, nil
}
