package mount

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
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
	Draft  Draft
	Pin    []string
	DryRun bool
}

// Amend pins some packages of a trial's composition afresh, and keeps the other pins. It returns how the lock has
// changed.
//
// Only the packages that are pinned are mounted. So an unrelated package that is broken, or has edits that nobody has
// reviewed, neither stops the amendment nor is pinned by it.
func (e *Environment) Amend(ctx context.Context, a Amendment) (changes []string, _ error) {
	m := e.newMounter()
	m.withholdSecrets = a.DryRun
	previous := loadLock(m.file)
	if err := previous.unreadable(); err != nil {
		return nil, err
	}
	pins := m.newPinner(previous.lock)
	plan, _, unresolved := m.resolve(ctx, func(ctx context.Context, member composition.Member) resolution {
		if slices.Contains(a.Pin, member.Source) {
			return pins.afresh(ctx, member)
		}
		return pins.keep(ctx, member)
	})
	pinned := *plan
	pinned.Packages = slices.DeleteFunc(slices.Clone(plan.Packages), func(p composition.Package) bool { return !slices.Contains(a.Pin, p.Source) })
	if err := m.provePlan(ctx, &pinned, m.causedBy(ctx, a, previous.lock, unresolved)); err != nil {
		return nil, err
	}

	lock := pins.lock()
	if a.DryRun {
		return m.changes(lock, previous.lock), nil
	}
	_, changes, err := m.stamp(ctx, lock, previous.lock)
	if err != nil {
		return nil, err
	}
	return changes, m.saveWith(a.Draft, lock)
}

// causedBy leaves out those failures of other packages that the saved composition and its lock have already. What
// remains is the amendment's doing, such as a dependency that it removes.
func (m *mounter) causedBy(ctx context.Context, a Amendment, previous *composition.Lock, failures failure.List) failure.List {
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
		return !slices.Contains(a.Pin, f.Source) &&
			slices.ContainsFunc(old, func(o failure.Failure) bool { return o.Source == f.Source && o.Message == f.Message })
	})
}

// saveWith writes the lock and then the draft, which may be nil. In that order, a host that watches the files never
// sees a package without its pin. If the draft cannot be saved, the lock is put back.
func (m *mounter) saveWith(draft Draft, lock *composition.Lock) error {
	path := m.file.LockPath()
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := lock.Save(path); err != nil || draft == nil {
		return err
	}
	switch err := draft.Save(); {
	case err == nil:
		return nil
	case old == nil:
		return errors.Join(err, os.Remove(path))
	default:
		return errors.Join(err, hostfs.WriteAtomic(path, old))
	}
}
