package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
)

// An Offer is data in the state folder that may belong to a composition or a package, but that only the user can
// assign to it.
type Offer struct {
	// Key identifies the offer to [Project.Adopt].
	Key string
	// For is the id of the package that would get the data. It is empty if the whole composition would.
	For string
	// From names the data's present owner: a composition's path, or a package's id and source.
	From string
	// Gone says that the present owner no longer exists, so nothing uses the data.
	Gone bool
	// Taken says that the composition has already been given the data, because it seemed to have moved, though no
	// project id in its lock proves that. Passing such an offer to [Project.Adopt] gives the data back.
	Taken bool

	to, from *record
	swap     func()
}

// A Review describes a composition that [Bind] has found, for the methods that list, adopt or decline the data
// that may belong to it.
type Review struct {
	File *composition.File
	Lock *composition.Lock // Lock is nil if the composition has no readable lock.
	// Packages are the composition's packages, which must already have been passed to [Project.Own].
	Packages []Package
}

// Offers returns all the data that the composition or its packages could adopt.
func (p *Project) Offers(ctx context.Context, r Review) (offers []Offer, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		offers = p.offers(x, e, r, func(*record, string) bool { return true })
		return nil
	})
	return offers, err
}

// Doubts returns the offers that a host should warn the user of: data that may have belonged to the composition
// when it was first seen. Data whose owner is gone is returned until the user adopts or declines it. Data that
// another composition still uses, as the original of a copy does, is returned until Doubts has been called with
// final set. Data that was already handed over after a presumed move is returned once.
func (p *Project) Doubts(ctx context.Context, r Review, final bool) (offers []Offer, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		offers = p.offers(x, e, r, func(to *record, key string) bool { return slices.Contains(to.Candidates, key) })
		offers = filter(offers, func(o Offer) bool { return o.Gone || !o.to.Warned })
		for _, o := range offers {
			o.to.Warned = o.to.Warned || final
		}
		if e.Move != nil && !e.Move.Warned && slices.ContainsFunc(r.Packages, p.packages(x, r.File).keepsData) {
			offers, e.Move.Warned = append(offers, takenBy(e)), true
		}
		return nil
	})
	return offers, err
}

func takenBy(e *entry) Offer {
	return Offer{Key: e.Key, From: string(e.Move.From.Path), Gone: true, Taken: true}
}

// Adopt gives the data of the offer with this key to the composition or its package. The two sides exchange
// their data, so nothing is lost, and adopting the same offer again undoes it.
func (p *Project) Adopt(ctx context.Context, r Review, key string) (adopted Offer, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		if key == e.Key && e.Move != nil {
			adopted = takenBy(e)
			p.lookup(x, r).undoMove(e)
			return nil
		}
		offers := p.offers(x, e, r, func(_ *record, other string) bool { return other == key })
		if len(offers) == 0 {
			return fmt.Errorf("%w: %.40q", ErrNoOffer, key)
		} else if len(offers) > 1 {
			return fmt.Errorf("both %s and %s could take the data of %s; take one of them out of the composition first", offers[0].For, offers[1].For, offers[0].From)
		}
		adopted, x.mustSave = offers[0], true
		adopted.swap()
		to, from := adopted.to, adopted.from
		to.Candidates, from.Candidates, from.Warned = nil, []string{to.Key}, false
		return nil
	})
	return adopted, err
}

// ErrNoOffer is wrapped by the error that Adopt returns for a key that no offer has.
var ErrNoOffer = errors.New("there is no such data to adopt")

// Decline stops [Project.Doubts] from warning of the composition's offers. They can still be adopted.
func (p *Project) Decline(ctx context.Context, r Review) error {
	return p.edit(ctx, func(x *index, e *entry) error {
		e.Candidates, x.mustSave = nil, true
		packages := p.packages(x, r.File)
		for _, pkg := range r.Packages {
			if rec := packages.seen[pkg.label()]; rec != nil {
				rec.Candidates = nil
			}
		}
		return nil
	})
}

func (p *Project) lookup(x *index, r Review) *lookup {
	return newLookup(Request{StateDir: p.stateDir, File: r.File, Lock: r.Lock}, x)
}

// offers returns the stored data that the composition or its packages could adopt, filtered by wanted. wanted is
// given the index record that would get the data, and the key of the record that has it now.
func (p *Project) offers(x *index, e *entry, r Review, wanted func(to *record, key string) bool) (offers []Offer) {
	l, packages := p.lookup(x, r), p.packages(x, r.File)
	withData := filter(r.Packages, packages.keepsData)
	schedules := slices.ContainsFunc(r.File.Members(), func(m composition.Member) bool { return m.Grants.Schedule })
	for _, o := range x.Compositions {
		// Compositions of one project already share all their data except schedules. So one is offered another's
		// data only if it has a package that may add schedules.
		if o == e || !wanted(&e.record, o.Key) || len(withData) == 0 || o.project() == e.project() && !schedules {
			continue
		}
		offers = append(offers, Offer{Key: o.Key, From: string(o.Path), Gone: l.gone(o), to: &e.record, from: &o.record, swap: func() {
			e.Name, o.Name, e.History, o.History = o.Name, e.Name, o.History, e.History
			e.Generation, o.Generation, e.Move, o.Move = "", "", nil, nil
		}})
	}
	for _, pkg := range withData {
		offers = append(offers, filter(packages.offers(pkg), func(o Offer) bool { return wanted(o.to, o.Key) })...)
	}
	return offers
}

// offers returns the stored data that one package could adopt: that of packages which it may once have been, and
// ownerless stores with its id.
func (r *projectPackages) offers(pkg Package) (offers []Offer) {
	rec := r.seen[pkg.label()]
	if rec == nil {
		return nil // Another process's gc has removed the package's record meanwhile.
	}
	for _, o := range r.predecessorsOf(pkg) {
		offers = append(offers, Offer{
			Key: o.Key, For: pkg.ID, From: o.Seen.ID + " from " + o.Seen.Source, Gone: r.gone(o, pkg), to: &rec.record, from: &o.record,
			swap: func() { rec.Name, o.Name, rec.Adopted, o.Adopted = o.Name, rec.Name, o.Adopted, rec.Adopted },
		})
	}
	for _, s := range r.index.unclaimedOf(pkg.ID) {
		offers = append(offers, Offer{
			Key: s.Key, For: pkg.ID, From: pkg.ID + " from an earlier place", Gone: true, to: &rec.record, from: &s.record,
			swap: func() { rec.Adopted, s.Owner = s.Owner, rec.key() },
		})
	}
	return offers
}
