package project

import (
	"context"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/composition"
)

// A Dropped is a package that no composition of its project lists.
type Dropped struct {
	Source, ID string
	// Owners has one for each composition of the project. All have the same Key.
	Owners []Owner
}

// Dropped returns the packages that the project has had and no longer lists. earlier are further
// packages that it may have had before the index was made.
//
// Another composition of the project that is not where it was may only have moved, so it counts as
// listing what it last did.
func (p *Project) Dropped(ctx context.Context, file *composition.File, earlier []Package) (dropped []Dropped, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		c, r := newClaim(Request{StateDir: p.stateDir, File: file}, x), p.roster(x, file)
		listed := map[string]bool{}
		compositions := only(x.Compositions, func(o *entry) bool { return o.project() == r.project })
		for _, o := range compositions {
			sources, err := c.sourcesOf(o, o == e)
			if err != nil {
				return err
			}
			for _, source := range sources {
				listed[source] = true
			}
		}
		had, adopted := slices.Clone(r.all), map[string]bool{}
		for _, h := range x.Packages {
			adopted[h.Adopted] = true
		}
		for _, pkg := range earlier {
			h := &holding{Project: r.project, Name: pkg.label(), Seen: pkg.label()}
			if !r.named[h.Name] && !adopted[h.key()] {
				had, r.named[h.Name] = append(had, h), true
			}
		}
		dropped = nil
		for _, h := range only(had, func(h *holding) bool { return !listed[h.Seen.Source] }) {
			d := Dropped{Source: h.Seen.Source, ID: h.Seen.ID}
			for _, o := range compositions {
				d.Owners = append(d.Owners, h.owner(o.Name))
			}
			dropped = append(dropped, d)
		}
		return nil
	})
	return dropped, err
}

// sourcesOf returns what e lists now. own says that e is the claim's entry.
func (c *claim) sourcesOf(e *entry, own bool) (sources []string, _ error) {
	if own {
		return c.sources, nil
	} else if c.gone(e) || !exists(c.where(e)) {
		return e.Sources, nil
	}
	file, err := composition.Load(c.where(e))
	if err != nil {
		return nil, fmt.Errorf("another composition of the project may still list a package, and cannot be read: %w", err)
	}
	for _, m := range file.Members() {
		sources = append(sources, m.Source)
	}
	return sources, nil
}

// Forget takes packages whose data has been removed out of the index.
func (p *Project) Forget(ctx context.Context, file *composition.File, removed []Dropped) error {
	return p.edit(ctx, func(x *index, _ *entry) error {
		r, forgotten, keys := p.roster(x, file), map[*holding]bool{}, map[string]bool{}
		for _, d := range removed {
			forgotten[r.seen[label{d.Source, d.ID}]], keys[d.Owners[0].Key()] = true, true
		}
		x.settle(keys)
		x.Packages = slices.DeleteFunc(x.Packages, func(h *holding) bool { return forgotten[h] })
		return nil
	})
}
