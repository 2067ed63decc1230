package project

import (
	"context"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Dropped is a package that no composition of its project lists.
type Dropped struct {
	Source, ID string
	// Owners has one for each composition of the project. All have the same Key.
	Owners []Owner
	// MovedTo, if set, is a listed source that the package may have become. Its data must then be kept.
	MovedTo string
}

// Dropped returns the packages that the project has had and no longer lists. earlier are further
// packages that it may have had before the index was made.
//
// Another composition of the project that is not where it was may only have moved, so it counts as
// listing what it last did.
func (p *Project) Dropped(ctx context.Context, file *composition.File, earlier []Package) (dropped []Dropped, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		c, r := p.claim(x, Review{File: file}), p.roster(x, file)
		var members []composition.Member
		compositions := only(x.Compositions, func(o *entry) bool { return o.project() == r.project })
		for _, o := range compositions {
			more, err := c.membersOf(o, o == e)
			if err != nil {
				return err
			}
			members = append(members, more...)
		}
		listed := sourcesOf(members)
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
		for _, h := range only(had, func(h *holding) bool { return !slices.Contains(listed, h.Seen.Source) }) {
			d := Dropped{Source: h.Seen.Source, ID: h.Seen.ID, MovedTo: r.heirOf(h, members)}
			for _, o := range compositions {
				d.Owners = append(d.Owners, h.owner(o.Name))
			}
			dropped = append(dropped, d)
		}
		return nil
	})
	return dropped, err
}

// heirOf returns the source of a member that a dropped package may have become, or "". That is a member
// to which the package's data is on offer, or one with its id that has not been locked yet.
func (r *roster) heirOf(dropped *holding, members []composition.Member) string {
	offered := func(key string) bool {
		return key == dropped.Key || slices.ContainsFunc(r.index.Strays, func(s *stray) bool { return s.Key == key && s.Owner == dropped.key() })
	}
	for _, m := range members {
		held := only(r.all, func(h *holding) bool { return h.Seen.Source == m.Source })
		if slices.ContainsFunc(held, func(h *holding) bool { return slices.ContainsFunc(h.Apart, offered) }) {
			return m.Source
		}
		if m.Dir == "" || slices.ContainsFunc(held, func(h *holding) bool { return h.Seen.ID == dropped.Seen.ID }) {
			continue
		}
		// A new member whose manifest cannot be read may have any id.
		declared, err := manifest.Load(m.Dir)
		if err != nil && len(held) == 0 || err == nil && declared.ID == dropped.Seen.ID {
			return m.Source
		}
	}
	return ""
}

// membersOf returns what an entry's composition lists now, or else the bare sources that it last listed.
// own says that the entry is the claim's.
func (c *claim) membersOf(e *entry, own bool) (members []composition.Member, _ error) {
	if own {
		return c.request.File.Members(), nil
	}
	if c.gone(e) || !exists(c.pathOf(e)) {
		for _, source := range e.Sources {
			members = append(members, composition.Member{Source: source})
		}
		return members, nil
	}
	file, err := composition.Load(c.pathOf(e))
	if err != nil {
		return nil, fmt.Errorf("another composition of the project may still list a package, and cannot be read: %w", err)
	}
	return file.Members(), nil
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
