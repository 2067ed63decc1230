package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// requestFor asks for the data of file, whose lock may be nil.
func requestFor(file *composition.File, lock *composition.Lock, stateDir string) project.Request {
	r := project.Request{StateDir: stateDir, File: file, Lock: lock}
	r.Earlier = func(ctx context.Context) (project.Earlier, error) { return readEarlier(ctx, stateDir) }
	r.Generations = func(dir string) []manifest.Digest { return generationsIn(dir, r) }
	return r
}

// bindProject finds the composition's data for a host, which keeps it for as long as it runs.
func (s *site) bindProject(ctx context.Context) (err error) {
	r := requestFor(s.file, s.loadPins().lock, s.stateDir)
	// Without a lock nothing new can mount, and recording the composition as new would hide what it
	// turns out to be once its lock is back.
	r.OnlyKnown = r.Lock == nil && !s.opts.Dev && len(s.file.Members()) > 0
	s.project, err = project.Bind(ctx, r)
	if errors.Is(err, project.ErrUnknown) {
		return nil
	}
	return err
}

// stamp gives lock the id of the lock that it replaces, which may be nil, or else the id that the state
// folder remembers, or else a new one. It returns the composition's data, and how lock differs.
func (s *site) stamp(ctx context.Context, lock, previous *composition.Lock) (_ *project.Project, changes []string, _ error) {
	r := requestFor(s.file, previous, s.stateDir)
	r.NeedID = true
	p, err := project.Bind(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	review := project.Review{File: s.file, Lock: lock, Packages: project.Pinned(lock.Packages)}
	lock.Project = p.ID
	_, err = p.Own(ctx, s.file, review.Packages)
	if err != nil {
		return nil, nil, err
	}
	if previous != nil && previous.Project == "" {
		changes = append(changes, "the project has an id now, so its data can follow it")
	}
	return p, append(changes, lock.Changes(previous)...), s.warnOfDoubts(ctx, p, review, false)
}

// own finds the data of plan's packages, and warns of data that they may be lacking.
func (l *launch) own(ctx context.Context, plan *composition.Plan) (err error) {
	if l.project == nil {
		return nil
	}
	review := project.Review{File: l.file, Lock: l.lock, Packages: project.Planned(plan)}
	l.owners, err = l.project.Own(ctx, l.file, review.Packages)
	if err != nil {
		return err
	}
	return l.warnOfDoubts(ctx, l.project, review, true)
}

// ownerOf returns whose data p gets. A trial is bound to no project, and its state is thrown away.
func (s *site) ownerOf(p *composition.Package) project.Owner {
	if s.project == nil {
		return project.Owner{Source: p.Source, PackageID: p.Manifest.ID}
	}
	return s.owners[p.Source]
}

// historyName tells apart the compositions that share a state folder.
func (s *site) historyName() string {
	if s.project == nil {
		return ""
	}
	return s.project.History
}

func (s *site) warnOfDoubts(ctx context.Context, p *project.Project, r project.Review, final bool) error {
	offers, err := p.Doubts(ctx, r, final)
	for _, o := range offers {
		w := Warning{
			Package: o.For, Message: fmt.Sprintf("the data of %s stays with it, and is not used here", o.From),
			Diagnostics: []string{"To take it from there, run: frockhost adopt " + o.Key},
		}
		switch {
		case o.Taken:
			w.Message = fmt.Sprintf("this composition is taken for %s after a move, and now has its data", o.From)
			w.Diagnostics = []string{"If it is another project, run: frockhost adopt " + o.Key}
		case o.Gone:
			w.Message = fmt.Sprintf("the state folder keeps the data of %s, which is gone, and does not use it here", o.From)
			w.Diagnostics = []string{"If that has become this one, run: frockhost adopt " + o.Key, "If not, run: frockhost adopt --none"}
		}
		s.advise(w)
	}
	return err
}

// An Offer is data in the state folder that a composition does not have, and could adopt. Data follows
// a project or a package by itself wherever it is certain that the one has become the other.
type Offer struct {
	Key string `json:"key"`
	// Package would get the data. It is empty if that is a whole composition's.
	Package string `json:"package,omitempty"`
	// From is who has the data: a composition's path, or a package's id and source.
	From string `json:"from"`
	// Gone reports that From is no longer there.
	Gone bool `json:"gone"`
	// GivenBack reports that adopting has undone a move: the data is From's again.
	GivenBack bool `json:"givenBack,omitempty"`
}

func offerOf(o project.Offer) Offer {
	return Offer{Key: o.Key, Package: o.For, From: o.From, Gone: o.Gone, GivenBack: o.Taken}
}

// ErrNoOffer is wrapped by the error for a key that no [Offer] has.
var ErrNoOffer = project.ErrNoOffer

// Offers returns the data that the composition could adopt. The composition must be locked.
func (s *State) Offers(ctx context.Context) ([]Offer, error) {
	p, review, err := s.lockedProject(ctx)
	if err != nil {
		return nil, err
	}
	offers, err := p.Offers(ctx, review)
	var all []Offer
	for _, o := range offers {
		all = append(all, offerOf(o))
	}
	return all, err
}

// Adopt gives the composition the data of the [Offer] with that key, in exchange for what it has, so
// adopting it again undoes this. The key in the warning about a move gives the data back.
// Hosts that are running go on as they were until they restart.
func (s *State) Adopt(ctx context.Context, key string) (Offer, error) {
	p, review, err := s.lockedProject(ctx)
	if err != nil {
		return Offer{}, err
	}
	o, err := p.Adopt(ctx, review, key)
	return offerOf(o), err
}

// DeclineOffers ends the warnings about data that the composition could adopt. The data stays.
func (s *State) DeclineOffers(ctx context.Context) error {
	p, review, err := s.lockedProject(ctx)
	if err != nil {
		return err
	}
	return p.Decline(ctx, review)
}

// lockedProject binds the composition and its packages as a host would. It needs every pin, since a
// package's id and code decide which data is its own.
func (s *State) lockedProject(ctx context.Context) (_ *project.Project, r project.Review, err error) {
	r.File, err = composition.Load(s.file)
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
	p, err := project.Bind(ctx, requestFor(r.File, r.Lock, s.dir))
	if err == nil {
		_, err = p.Own(ctx, r.File, r.Packages)
	}
	return p, r, err
}
