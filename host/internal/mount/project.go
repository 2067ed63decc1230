package mount

import (
	"context"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
)

// bindProject finds the composition's data in the state folder. A host keeps that data for as long as it runs.
func (e *Environment) bindProject(ctx context.Context) (err error) {
	r := state.ProjectRequest(e.StateDir, e.opened, loadLock(e.opened).lock)
	// Without its lock, a composition cannot be recognised after a move. Recording it as new would part it from its
	// data for good, and nothing new can mount anyway.
	r.OnlyKnown = r.Lock == nil && !e.Dev && len(e.opened.Members()) > 0
	e.Project, err = project.Bind(ctx, r)
	if errors.Is(err, project.ErrUnknown) {
		return nil
	}
	return err
}

// historyName returns the name that tells the composition apart from others that share its state folder.
func (e *Environment) historyName() string {
	if e.Project == nil {
		return ""
	}
	return e.Project.History
}

// findOwners finds the data of the plan's packages, and warns of other data that may be theirs.
func (l *Launch) findOwners(ctx context.Context, plan *composition.Plan) (err error) {
	if l.Project == nil {
		return nil
	}
	review := project.Review{File: l.file, Lock: l.lock, Packages: project.Planned(plan)}
	l.owners, err = l.Project.Own(ctx, l.file, review.Packages)
	if err != nil {
		return err
	}
	return l.warnOfOffers(ctx, l.Project, review, true)
}

// ownerOf returns the name under which a package's data is stored. In a trial any name will do, since its state is
// thrown away.
func (m *mounter) ownerOf(p *composition.Package) project.Owner {
	if m.Project == nil {
		return project.Owner{Source: p.Source, PackageID: p.Manifest.ID}
	}
	return m.owners[p.Source]
}

// stamp gives a new lock its project id. That is the id of the previous lock, which may be nil, or else the id that
// the state folder remembers, or else a new one. stamp returns the project, and how the two locks differ.
func (m *mounter) stamp(ctx context.Context, lock, previous *composition.Lock) (_ *project.Project, changes []string, _ error) {
	r := state.ProjectRequest(m.StateDir, m.file, previous)
	r.NeedID = true
	p, err := project.Bind(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	review := project.Review{File: m.file, Lock: lock, Packages: project.Pinned(lock.Packages)}
	lock.Project = p.ID
	if _, err := p.Own(ctx, m.file, review.Packages); err != nil {
		return nil, nil, err
	}
	switch {
	case previous == nil && len(lock.Packages) == 0:
		changes = append(changes, "there are no packages to pin yet")
	case previous != nil && previous.Project == "":
		changes = append(changes, "the project has an id now, so its data can follow it")
	}
	return p, append(changes, m.changes(lock, previous)...), m.warnOfOffers(ctx, p, review, false)
}

// warnOfOffers warns of data in the state folder that may belong to the composition, and says how to adopt it.
func (e *Environment) warnOfOffers(ctx context.Context, p *project.Project, r project.Review, final bool) error {
	offers, err := p.Doubts(ctx, r, final)
	for _, o := range offers {
		w := failure.Warning{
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
		e.WarnOnce(w)
	}
	return err
}
