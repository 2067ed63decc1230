package mount

import (
	"cmp"
	"context"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Draft is a composition that has been edited and not saved yet.
type Draft interface {
	// Text returns the file's content as it will be.
	Text() []byte
	// Save writes that content, or leaves the file as it was.
	Save() error
}

// An Amendment is host.Amendment, which documents it.
type Amendment struct {
	Draft      Draft
	Pin        []string
	Staged     map[string]string
	Checkpoint manifest.Digest
	DryRun     bool
}

// Amend pins some packages of a trial's composition afresh, and keeps the other pins.
//
// Only the packages that are pinned are mounted. So an unrelated package that is broken, or has edits that nobody has
// reviewed, neither stops the amendment nor is pinned by it.
func (e *Environment) Amend(ctx context.Context, a Amendment) (*Rewrite, error) {
	m := e.newMounter()
	previous := loadLock(m.file)
	if err := previous.unreadable(); err != nil {
		return nil, err
	}
	pins := m.newPinner(previous.lock)
	plan, _, unresolved := m.resolve(ctx, pins.amending(a))
	mounted := a.Pin
	if a.DryRun {
		mounted = nil // A mount would give the code its grants before anyone has seen what it is.
	}
	if err := m.provePlan(ctx, only(plan, mounted), m.causedBy(ctx, a.Pin, previous.lock, unresolved)); err != nil {
		return nil, err
	}

	lock := pins.lock()
	if a.DryRun {
		return &Rewrite{lock, m.changes(lock, previous.lock)}, nil
	}
	p, changes, err := m.stamp(ctx, lock, previous.lock)
	if err == nil && a.Checkpoint != "" {
		err = m.keepReplaced(ctx, a, p.History, previous.lock)
	}
	if err != nil {
		return nil, err
	}
	return m.save(lock, previous.lock, a.Draft, changes)
}

// amending returns the resolver that pins the packages of an amendment, and keeps the other pins.
func (p *pinner) amending(a Amendment) resolver {
	afresh := resolver(p.afresh)
	if a.Checkpoint != "" {
		afresh = keepingID(p.previous, afresh)
	}
	return func(ctx context.Context, member composition.Member) resolution {
		if !slices.Contains(a.Pin, member.Source) {
			return p.keep(ctx, member)
		}
		member.Dir = cmp.Or(a.Staged[member.Source], member.Dir)
		return afresh(ctx, member)
	}
}

// only returns a copy of plan that holds just the packages with the given sources.
func only(plan *composition.Plan, sources []string) *composition.Plan {
	part := *plan
	part.Packages = slices.DeleteFunc(slices.Clone(plan.Packages), func(p composition.Package) bool { return !slices.Contains(sources, p.Source) })
	return &part
}

// causedBy leaves out those failures of other packages that the saved composition and its lock have already. What
// remains comes of the change to the given sources, such as a dependency that it removes.
func (m *mounter) causedBy(ctx context.Context, changed []string, previous *composition.Lock, failures failure.List) failure.List {
	if len(failures) == 0 {
		return nil
	}
	saved, err := composition.Load(m.file.Path())
	if err != nil {
		return failures
	}
	before := &mounter{Environment: m.Environment, file: saved}
	_, _, old := before.resolve(ctx, before.newPinner(previous).keep)
	return slices.DeleteFunc(failures, func(f failure.Failure) bool {
		return !slices.Contains(changed, f.Source) &&
			slices.ContainsFunc(old, func(o failure.Failure) bool { return o.Source == f.Source && o.Message == f.Message })
	})
}
