package host

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/internal/composition"
)

// A LockReport is the outcome of [Lock].
type LockReport struct {
	Path string `json:"path"`
	// Changes say, a line each, what code and authority differ from the lock that was there.
	Changes  []string  `json:"changes"`
	Warnings []Warning `json:"warnings"`
}

// Lock builds the composition's sources, mounts them, and pins them in the lock beside file. It opens
// the database only to upgrade a state folder. opts may be nil.
//
// The errors are those of [Open]. After any of them the lock is as it was.
func Lock(ctx context.Context, file string, opts *Options) (*LockReport, error) {
	s, err := newSite(file, opts)
	if err != nil {
		return nil, err
	}
	report := &LockReport{Path: s.file.LockPath(), Changes: []string{}, Warnings: []Warning{}}
	s.collectWarnings(&report.Warnings)
	lock, previous, err := s.pin(ctx)
	if err != nil {
		return nil, err
	}
	_, changes, err := s.stamp(ctx, lock, previous)
	if err != nil {
		return nil, err
	}
	if err := lock.Save(report.Path); err != nil {
		return nil, err
	}
	report.Changes = append(report.Changes, changes...)
	return report, nil
}

// pin returns the lock of the sources as they are, once they have mounted, and the one that it replaces.
func (s *site) pin(ctx context.Context) (lock, previous *composition.Lock, err error) {
	platforms := s.file.Platforms()
	previous, err = composition.LoadLock(s.file.LockPath())
	if err == nil {
		platforms = slices.Concat(platforms, previous.Platforms())
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err // overwriting would lose its platforms, or a newer release's work
	}

	var mu sync.Mutex
	lock = &composition.Lock{}
	plan, _, failures := s.resolve(ctx, func(ctx context.Context, m composition.Member) resolution {
		pin, code, err := s.packer.Pin(ctx, m, platforms)
		if err != nil {
			return resolution{err: err}
		}
		mu.Lock()
		defer mu.Unlock()
		lock.Packages = append(lock.Packages, pin)
		return resolution{code: code}
	})
	gen, failures, err := s.mount(ctx, plan, failures)
	if err != nil {
		return nil, nil, err
	}
	if len(failures) > 0 {
		return nil, nil, &MountError{Failures: failures}
	}
	gen.release()
	// The builds end in any order, and the report of changes must not.
	slices.SortFunc(lock.Packages, func(a, b composition.Pin) int { return strings.Compare(a.Source, b.Source) })
	return lock, previous, nil
}
