package mount

import (
	"context"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/manifest"
)

// Revert puts the pins of an earlier generation, or those that an update replaced, into the lock of a trial's
// composition, if they mount under the file as it is now.
func (e *Environment) Revert(ctx context.Context, generation string) (*Rewrite, error) {
	folder, err := state.Open(e.StateDir, e.Logger)
	if err != nil {
		return nil, err
	}
	defer folder.Close() // Every write to the history is synced, so closing can lose nothing.
	record, err := folder.FindGeneration(ctx, generation)
	if err != nil {
		return nil, err
	}
	m := e.newMounter()
	previous := loadLock(m.file)
	if err := previous.unreadable(); err != nil {
		return nil, err
	}

	lock := m.lockWith(record.Pins, previous.lock)
	draft, err := m.nameRefsOf(record.Pins)
	if err != nil {
		return nil, err
	}
	id, err := m.proveReverted(ctx, record, lock, previous)
	if err != nil {
		return nil, err
	}
	p, changes, err := m.stamp(ctx, lock, previous.lock)
	if err != nil {
		return nil, err
	}
	reverted := state.Candidate{ID: id, Origin: state.OriginRevert, Pins: lock.Packages}
	if _, err := state.NewHistory(folder.Store, p.History).Propose(ctx, reverted); err != nil {
		return nil, err
	}
	// The generation has just mounted, so its earlier failures must not keep hosts from trying it.
	if _, err := folder.ClearFailures(ctx, id); err != nil {
		return nil, err
	}
	rewrite, err := m.save(lock, previous.lock, m.planRestoration(ctx, draft, record, previous.lock), changes)
	if err == nil {
		m.confirmRestored(ctx, record)
	}
	return rewrite, err
}

// lockWith returns a lock that gives each of the file's packages its pin among earlier, or else its current one.
func (m *mounter) lockWith(earlier []composition.Pin, current *composition.Lock) *composition.Lock {
	lock := &composition.Lock{}
	for _, member := range m.file.Members() {
		pin, ok := (&composition.Lock{Packages: earlier}).Find(member.Source)
		if !ok {
			pin, ok = current.Find(member.Source)
		}
		if ok {
			lock.Packages = append(lock.Packages, pin)
		}
	}
	return lock
}

// nameRefsOf returns the composition with the tags that pins were made from, and makes that m's file. Otherwise the
// next lock would follow the newer tags again. The draft is nil if the file names those tags already.
func (m *mounter) nameRefsOf(pins []composition.Pin) (Draft, error) {
	moved := slices.DeleteFunc(slices.Clone(pins), func(pin composition.Pin) bool {
		member, listed := m.member(pin.Source)
		return !listed || pin.Origin == nil || pin.Origin.Ref == member.Ref
	})
	if len(moved) == 0 {
		return nil, nil
	}
	doc, err := edit.Open(m.file.Path())
	if err != nil {
		return nil, err
	}
	for _, pin := range moved {
		if err := doc.SetRef(pin.Source, pin.Origin.Ref); err != nil {
			return nil, err
		}
	}
	m.file = doc.File()
	return doc, nil
}

// proveReverted mounts the code that lock pins, and returns the id of its generation. Of a checkpoint it mounts only
// the packages that the update changed, as the update did.
func (m *mounter) proveReverted(ctx context.Context, record state.Record, lock *composition.Lock, previous lockFile) (manifest.Digest, error) {
	if !record.IsCheckpoint() {
		return m.prove(ctx, m.fromLock(lockFile{path: previous.path, lock: lock}))
	}
	var sources, local []string
	for _, pin := range record.Pins {
		sources = append(sources, pin.Source)
		if pin.URL == "" {
			local = append(local, pin.Source)
			continue
		}
		m.Warn(failure.Warning{Package: pin.ID, Message: "a remote server's code cannot be taken back, so it is left out while it differs from its earlier manifest"})
	}
	plan, _, unresolved := m.resolve(ctx, func(ctx context.Context, member composition.Member) resolution {
		pin, pinned := lock.Find(member.Source)
		switch {
		case !pinned:
			return resolution{}
		case !slices.Contains(sources, member.Source):
			return resolution{code: m.declared(ctx, member, pin)}
		}
		code, err := m.packer.FromLock(ctx, member, pin)
		return resolution{Subject: failure.Subject{ID: pin.ID, Version: pin.Version}, code: code, err: err}
	})
	return plan.ID, m.provePlan(ctx, only(plan, local), m.causedBy(ctx, sources, previous.lock, unresolved))
}

// confirmRestored compares the folders that have been put back with their pins. That keeps later commands from taking
// the files, which have just been written, for edits. It reports nothing, since a folder that differs fails to verify.
func (m *mounter) confirmRestored(ctx context.Context, record state.Record) {
	for _, pin := range record.Pins {
		member, listed := m.member(pin.Source)
		if _, kept := record.Folders[pin.Source]; !listed || !kept {
			continue
		}
		if _, err := m.packer.Compare(ctx, member, pin); err != nil {
			continue
		}
		if deps, _ := install.Locked(member.Dir); deps != nil {
			_ = deps.Adopt(ctx) // Files that lack the record count as the user's own, which is safe.
		}
	}
}
