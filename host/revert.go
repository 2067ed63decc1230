package host

import (
	"context"
	"errors"
	"io/fs"

	"github.com/frockhost/frockhost/host/internal/history"
	"github.com/frockhost/frockhost/internal/composition"
)

// Revert writes an earlier generation's pins into the lock beside file, once they have mounted under
// the file as it is now. id may be any unique prefix, and opts may be nil.
//
// Only code comes back. A package that the file has dropped stays out, and one that the generation did
// not have keeps its pin. After any error the lock is as it was.
func Revert(ctx context.Context, file, id string, opts *Options) (*LockReport, error) {
	s, err := newSite(file, opts)
	if err != nil {
		return nil, err
	}
	report := &LockReport{Path: s.file.LockPath(), Changes: []string{}, Warnings: []Warning{}}
	s.collectWarnings(&report.Warnings)
	state, err := openState(s.stateDir, s.log)
	if err != nil {
		return nil, err
	}
	defer state.Close() // the history's writes are synced, so this can lose nothing
	record, err := history.Find(ctx, state.db, id)
	if err != nil {
		return nil, err
	}
	current := s.loadPins()
	if current.err != nil && !errors.Is(current.err, fs.ErrNotExist) {
		return nil, current.err // overwriting would lose pins, or a newer release's work
	}

	earlier, lock := &composition.Lock{Packages: record.Pins}, &composition.Lock{}
	for _, m := range s.file.Members() {
		pin, ok := earlier.Find(m.Source)
		if !ok {
			pin, ok = current.lock.Find(m.Source)
		}
		if ok {
			lock.Packages = append(lock.Packages, pin)
		}
	}
	plan, _, failures := s.resolve(ctx, s.fromLock(pins{path: current.path, lock: lock}))
	gen, failures, err := s.mount(ctx, plan, failures)
	if err != nil {
		return nil, err
	}
	if len(failures) > 0 {
		return nil, &MountError{Failures: failures}
	}
	gen.release()

	project, changes, err := s.stamp(ctx, lock, current.lock)
	if err != nil {
		return nil, err
	}
	// It has just mounted, so earlier failures must not keep hosts from trying it.
	reverted := history.Candidate{ID: plan.ID, Origin: string(OriginRevert), Pins: lock.Packages}
	if _, err := history.New(state.db, project.History).Propose(ctx, reverted); err != nil {
		return nil, err
	}
	if _, err := history.Clear(ctx, state.db, plan.ID); err != nil {
		return nil, err
	}
	if err := lock.Save(report.Path); err != nil {
		return nil, err
	}
	report.Changes = append(report.Changes, changes...)
	return report, nil
}
