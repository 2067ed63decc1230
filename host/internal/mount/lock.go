package mount

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// Lock builds the sources of a trial's composition and, if they mount, pins them in its lock. It returns how the lock
// has changed.
func (e *Environment) Lock(ctx context.Context) (changes []string, _ error) {
	m := e.newMounter()
	previous := loadLock(m.file)
	if err := previous.unreadable(); err != nil {
		return nil, err
	}
	pins := m.newPinner(previous.lock)
	_, err := m.prove(ctx, pins.again)
	if err != nil {
		return nil, err
	}
	lock := pins.lock()
	_, changes, err = m.stamp(ctx, lock, previous.lock)
	if err != nil {
		return nil, err
	}
	return m.save(lock, previous.lock, nil, changes)
}

// Revert puts the pins of an earlier generation into the lock of a trial's composition, if they mount under the
// file as it is now. It returns how the lock has changed.
func (e *Environment) Revert(ctx context.Context, generation string) (changes []string, _ error) {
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

	earlier, lock := &composition.Lock{Packages: record.Pins}, &composition.Lock{}
	for _, member := range m.file.Members() {
		pin, ok := earlier.Find(member.Source)
		if !ok {
			pin, ok = previous.lock.Find(member.Source)
		}
		if ok {
			lock.Packages = append(lock.Packages, pin)
		}
	}
	id, err := m.prove(ctx, m.fromLock(lockFile{path: previous.path, lock: lock}))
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
	return m.save(lock, previous.lock, nil, changes)
}

// prove mounts the code that find gives, stops it again, and returns the id of its generation. If any package
// fails, the error is a [*failure.MountError].
func (m *mounter) prove(ctx context.Context, find resolver) (manifest.Digest, error) {
	plan, _, unresolved := m.resolve(ctx, find)
	return plan.ID, m.provePlan(ctx, plan, unresolved)
}

func (m *mounter) provePlan(ctx context.Context, plan *composition.Plan, unresolved failure.List) error {
	gen, failures, err := m.mount(ctx, plan, unresolved, atOnce)
	gen.Release()
	if err == nil && len(failures) > 0 {
		err = &failure.MountError{Failures: failures}
	}
	return err
}
