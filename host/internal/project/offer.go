package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
)

// An Offer is data that a composition or a package does not have, and that only the user can say is its own.
type Offer struct {
	// Key is what [Project.Adopt] takes.
	Key string
	// For is the id of the package that would get the data, and empty for the whole composition.
	For string
	// From is who has the data: a composition's path, or a package's id and source.
	From string
	// Gone says that From is no longer there, so that nothing uses the data.
	Gone bool
	// Taken says that the composition has the data already, after a move that no id proves. Adopting
	// the offer gives the data back.
	Taken bool

	to, from *record
	swap     func()
}

// A Review asks which data a bound composition lacks.
type Review struct {
	File *composition.File
	Lock *composition.Lock // may be nil
	// Packages have been through [Project.Own].
	Packages []Package
}

// Offers returns all that the composition could adopt.
func (p *Project) Offers(ctx context.Context, r Review) (offers []Offer, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		offers = p.offers(x, e, r, func(*record, string) bool { return true })
		return nil
	})
	return offers, err
}

// Doubts returns the offers to warn of: data that may have been the composition's when it was first
// seen. Data that nothing uses comes up until the user decides. Data that another uses, as the original
// of a copy does, comes up until one call has had final set. Data that is Taken comes up once.
func (p *Project) Doubts(ctx context.Context, r Review, final bool) (offers []Offer, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		offers = p.offers(x, e, r, func(to *record, key string) bool { return slices.Contains(to.Apart, key) })
		offers = only(offers, func(o Offer) bool { return o.Gone || !o.to.Told })
		for _, o := range offers {
			o.to.Told = o.to.Told || final
		}
		if e.Handover != nil && !e.Handover.Told && slices.ContainsFunc(r.Packages, p.roster(x, r.File).keepsData) {
			offers, e.Handover.Told = append(offers, takenBy(e)), true
		}
		return nil
	})
	return offers, err
}

func takenBy(e *entry) Offer {
	return Offer{Key: e.Key, From: string(e.Handover.From.Path), Gone: true, Taken: true}
}

// Adopt exchanges the data of the offer's two sides, so nothing is lost and doing it again undoes it.
func (p *Project) Adopt(ctx context.Context, r Review, key string) (adopted Offer, err error) {
	err = p.edit(ctx, func(x *index, e *entry) error {
		if key == e.Key && e.Handover != nil {
			adopted = takenBy(e)
			p.claim(x, r).giveBack(e)
			return nil
		}
		offers := p.offers(x, e, r, func(_ *record, other string) bool { return other == key })
		if len(offers) == 0 {
			return fmt.Errorf("%w: %.40q", ErrNoOffer, key)
		} else if len(offers) > 1 {
			return fmt.Errorf("both %s and %s could take the data of %s; take one of them out of the composition first", offers[0].For, offers[1].For, offers[0].From)
		}
		adopted, x.binds = offers[0], true
		adopted.swap()
		to, from := adopted.to, adopted.from
		to.Apart, from.Apart, from.Told = nil, []string{to.Key}, false
		return nil
	})
	return adopted, err
}

// ErrNoOffer is wrapped by Adopt's error for a key that no offer has.
var ErrNoOffer = errors.New("there is no such data to adopt")

// Decline ends the composition's [Project.Doubts]. The offers stay.
func (p *Project) Decline(ctx context.Context, r Review) error {
	return p.edit(ctx, func(x *index, e *entry) error {
		e.Apart, x.binds = nil, true
		roster := p.roster(x, r.File)
		for _, pkg := range r.Packages {
			if h := roster.seen[pkg.label()]; h != nil {
				h.Apart = nil
			}
		}
		return nil
	})
}

func (p *Project) claim(x *index, r Review) *claim {
	return newClaim(Request{StateDir: p.stateDir, File: r.File, Lock: r.Lock}, x)
}

// offers returns those that wanted accepts, given the record that would get the data and the offer's key.
func (p *Project) offers(x *index, e *entry, r Review, wanted func(to *record, key string) bool) (offers []Offer) {
	c, roster := p.claim(x, r), p.roster(x, r.File)
	keepers := only(r.Packages, roster.keepsData)
	schedules := slices.ContainsFunc(r.File.Members(), func(m composition.Member) bool { return m.Grants.Schedule })
	for _, o := range x.Compositions {
		// Within one project, only schedules can be lacking.
		if o == e || !wanted(&e.record, o.Key) || len(keepers) == 0 || o.project() == e.project() && !schedules {
			continue
		}
		offers = append(offers, Offer{Key: o.Key, From: string(o.Path), Gone: c.gone(o), to: &e.record, from: &o.record, swap: func() {
			e.Name, o.Name, e.History, o.History = o.Name, e.Name, o.History, e.History
			e.Generation, o.Generation, e.Handover, o.Handover = "", "", nil, nil
		}})
	}
	for _, pkg := range keepers {
		offers = append(offers, only(roster.offers(pkg), func(o Offer) bool { return wanted(o.to, o.Key) })...)
	}
	return offers
}

// offers returns what one package could adopt.
func (r *roster) offers(pkg Package) (offers []Offer) {
	h := r.seen[pkg.label()]
	if h == nil {
		return nil // gc has removed it meanwhile
	}
	for _, o := range r.kinOf(pkg) {
		offers = append(offers, Offer{
			Key: o.Key, For: pkg.ID, From: o.Seen.ID + " from " + o.Seen.Source, Gone: r.gone(o, pkg), to: &h.record, from: &o.record,
			swap: func() { h.Name, o.Name, h.Adopted, o.Adopted = o.Name, h.Name, o.Adopted, h.Adopted },
		})
	}
	for _, s := range r.index.straysOf(pkg.ID) {
		offers = append(offers, Offer{
			Key: s.Key, For: pkg.ID, From: pkg.ID + " from an earlier place", Gone: true, to: &h.record, from: &s.record,
			swap: func() { h.Adopted, s.Owner = s.Owner, h.key() },
		})
	}
	return offers
}
