package project

import (
	"context"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Dropped is a package that a project once had, and that none of its compositions lists any more.
type Dropped struct {
	Source, ID string
	// Owners holds the package's Owner in each composition of the project. All of them have the same Key.
	Owners []Owner
	// MovedTo, if set, is the source of a package that a composition still lists and that may be the dropped one
	// under a new name. The dropped package's data must then be kept.
	MovedTo string
}

// Dropped returns the packages that the project has had and no longer lists. earlier names further packages
// that it may have had before the index was made.
//
// If another composition of the project is missing from its place, it may only have moved, so it counts as
// still listing the packages that it last listed.
func (p *Project) Dropped(ctx context.Context, file *composition.File, earlier []Package) (dropped []Dropped, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		l, r := p.lookup(x, Review{File: file}), p.packages(x, file)
		var members []composition.Member
		compositions := filter(x.Compositions, func(o *entry) bool { return o.project() == r.project })
		for _, o := range compositions {
			more, err := l.membersOf(o, o == e)
			if err != nil {
				return err
			}
			members = append(members, more...)
		}
		listed := sourcesOf(members)
		had, adopted := slices.Clone(r.all), map[string]bool{}
		for _, rec := range x.Packages {
			adopted[rec.Adopted] = true
		}
		for _, pkg := range earlier {
			rec := &packageRecord{Project: r.project, Name: pkg.label(), Seen: pkg.label()}
			if !r.named[rec.Name] && !adopted[rec.key()] {
				had, r.named[rec.Name] = append(had, rec), true
			}
		}
		dropped = nil
		for _, rec := range filter(had, func(rec *packageRecord) bool { return !slices.Contains(listed, rec.Seen.Source) }) {
			d := Dropped{Source: rec.Seen.Source, ID: rec.Seen.ID, MovedTo: r.successorOf(rec, members)}
			for _, o := range compositions {
				d.Owners = append(d.Owners, rec.owner(o.Name))
			}
			dropped = append(dropped, d)
		}
		return nil
	})
	return dropped, err
}

// successorOf returns the source of a listed package that may be the dropped one under a new name, or "". Such
// a package either has been offered the dropped one's data, or has the same id and has not been locked yet.
func (r *projectPackages) successorOf(dropped *packageRecord, members []composition.Member) string {
	offered := func(key string) bool {
		return key == dropped.Key || slices.ContainsFunc(r.index.Unclaimed, func(s *unclaimedStore) bool { return s.Key == key && s.Owner == dropped.key() })
	}
	for _, m := range members {
		held := filter(r.all, func(rec *packageRecord) bool { return rec.Seen.Source == m.Source })
		if slices.ContainsFunc(held, func(rec *packageRecord) bool { return slices.ContainsFunc(rec.Candidates, offered) }) {
			return m.Source
		}
		if m.IsFetched() && len(held) == 0 { // Its id is unknown until it is locked.
			return m.Source
		}
		if m.Dir == "" || slices.ContainsFunc(held, func(rec *packageRecord) bool { return rec.Seen.ID == dropped.Seen.ID }) {
			continue
		}
		// A new package whose manifest cannot be read might have any id, so it counts as a possible successor.
		declared, err := manifest.Load(m.Dir)
		if err != nil && len(held) == 0 || err == nil && declared.ID == dropped.Seen.ID {
			return m.Source
		}
	}
	return ""
}

// membersOf returns the packages that the composition of the index entry e lists now. If the composition is
// missing, it returns the packages that the index last recorded for it. own says that the entry is that of the
// composition being looked up.
func (l *lookup) membersOf(e *entry, own bool) (members []composition.Member, _ error) {
	if own {
		return l.request.File.Members(), nil
	}
	if l.gone(e) || !exists(l.expectedPath(e)) {
		for _, source := range e.Sources {
			members = append(members, composition.Member{Source: source})
		}
		return members, nil
	}
	file, err := composition.Load(l.expectedPath(e))
	if err != nil {
		return nil, fmt.Errorf("another composition of the project may still list a package, and cannot be read: %w", err)
	}
	return file.Members(), nil
}

// Forget removes dropped packages from the index, once their data has been deleted.
func (p *Project) Forget(ctx context.Context, file *composition.File, removed []Dropped) error {
	return p.edit(ctx, func(x *index, _ *entry) error {
		r, forgotten, keys := p.packages(x, file), map[*packageRecord]bool{}, map[string]bool{}
		for _, d := range removed {
			forgotten[r.seen[label{d.Source, d.ID}]], keys[d.Owners[0].Key()] = true, true
		}
		x.dropUnclaimed(keys)
		x.Packages = slices.DeleteFunc(x.Packages, func(rec *packageRecord) bool { return forgotten[rec] })
		return nil
	})
}
