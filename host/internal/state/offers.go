package state

import (
	"context"
	"fmt"

	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/composition"
)

// An Offer is data in the state folder that a composition does not have, and could adopt. No offer is needed
// where it is certain that a project or a package has only moved, since the data then follows by itself.
type Offer struct {
	Key string `json:"key"`
	// Package is the id of the package that would get the data. It is empty for a whole composition's data.
	Package string `json:"package,omitempty"`
	// From names the data's owner, by a composition's path or by a package's id and source.
	From string `json:"from"`
	// Gone reports that the owner no longer exists.
	Gone bool `json:"gone"`
	// GivenBack reports that adopting has undone a move, so that the owner has its data again.
	GivenBack bool `json:"givenBack,omitempty"`
}

func offerOf(o project.Offer) Offer {
	return Offer{Key: o.Key, Package: o.For, From: o.From, Gone: o.Gone, GivenBack: o.Taken}
}

// Offers returns the data that the composition at path could adopt.
func (f *Folder) Offers(ctx context.Context, path string) (all []Offer, _ error) {
	p, review, err := f.lockedProject(ctx, path)
	if err != nil {
		return nil, err
	}
	offers, err := p.Offers(ctx, review)
	for _, o := range offers {
		all = append(all, offerOf(o))
	}
	return all, err
}

// Adopt gives the composition at path the data of the offer with that key.
func (f *Folder) Adopt(ctx context.Context, path, key string) (Offer, error) {
	p, review, err := f.lockedProject(ctx, path)
	if err != nil {
		return Offer{}, err
	}
	o, err := p.Adopt(ctx, review, key)
	return offerOf(o), err
}

// DeclineOffers ends the warnings about data that the composition at path could adopt.
func (f *Folder) DeclineOffers(ctx context.Context, path string) error {
	p, review, err := f.lockedProject(ctx, path)
	if err != nil {
		return err
	}
	return p.Decline(ctx, review)
}

// lockedProject finds the data of a composition and of its packages, as a host would. Every package must be
// pinned, since a package's id and code decide which data is its own.
func (f *Folder) lockedProject(ctx context.Context, path string) (_ *project.Project, r project.Review, err error) {
	r.File, err = composition.Load(path)
	if err != nil {
		return nil, r, err
	}
	r.Lock, err = composition.LoadLock(r.File.LockPath())
	if err != nil {
		return nil, r, err
	}
	var pins []composition.Pin
	for _, m := range r.File.Members() {
		pin, ok := r.Lock.Find(m.Source)
		if !ok {
			return nil, r, fmt.Errorf("%s does not pin %s; review the package, then run: frockhost lock", r.File.LockPath(), m.Source)
		}
		pins = append(pins, pin)
	}
	r.Packages = project.Pinned(pins)
	p, err := project.Bind(ctx, ProjectRequest(f.Dir, r.File, r.Lock))
	if err == nil {
		_, err = p.Own(ctx, r.File, r.Packages)
	}
	return p, r, err
}
