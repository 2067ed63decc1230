package mount

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// Lock builds the sources of a trial's composition and, if they mount, pins them in its lock.
func (e *Environment) Lock(ctx context.Context) (*Rewrite, error) {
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
	_, changes, err := m.stamp(ctx, lock, previous.lock)
	if err != nil {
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
