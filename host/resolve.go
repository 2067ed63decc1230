package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/pack"
)

// A resolution is what became of one member. It may have both code and an error: code that is not
// what the lock pins can still be examined, though it is never served.
type resolution struct {
	identity
	code composition.Code
	err  error
}

// A resolver finds the code of a member.
type resolver func(context.Context, composition.Member) resolution

// resolve plans the file with the code that find gives its members, and returns every failure.
func (s *site) resolve(ctx context.Context, find resolver) (*composition.Plan, []resolution, []Failure) {
	members := s.file.Members()
	found := make([]resolution, len(members))
	inParallel(len(members), func(i int) {
		r := find(ctx, members[i])
		r.source = members[i].Source
		if m := r.code.Manifest; m != nil {
			r.id, r.version = m.ID, m.Version
		}
		found[i] = r
	})

	var code []composition.Code
	for _, r := range found {
		if r.code.Manifest != nil {
			code = append(code, r.code)
		}
	}
	plan := s.file.Plan(code)
	for _, w := range plan.Warnings {
		s.advise(warningOf(w))
	}

	var failures []Failure
	for _, r := range found {
		if r.err != nil {
			failures = append(failures, r.failures(r.err)...)
		}
	}
	return plan, found, slices.Concat(failures, s.problemsOf(plan, found), s.checkCommands(plan))
}

func (s *site) problemsOf(plan *composition.Plan, found []resolution) (failures []Failure) {
	for _, p := range plan.Problems {
		who := identity{source: filepath.Base(s.file.Path())}
		if i := slices.IndexFunc(found, func(r resolution) bool { return r.source == p.Source }); i >= 0 {
			who = found[i].identity
		}
		failures = append(failures, who.failures(&p)...)
	}
	return failures
}

// inParallel calls f for each index below n. The bound keeps a large composition's packages from
// starving each other past their time limits, and leaves room for some that hang.
func inParallel(n int, f func(i int)) {
	var group errgroup.Group
	group.SetLimit(8 * runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error {
			f(i)
			return nil
		})
	}
	_ = group.Wait() // f has no error to give
}

func (s *site) fromSource(ctx context.Context, m composition.Member) resolution {
	code, err := s.packer.FromSource(ctx, m)
	if err != nil {
		return resolution{err: err}
	}
	return resolution{code: code}
}

// pins is a lock as it was read, or why it was not.
type pins struct {
	path string
	lock *composition.Lock
	err  error
}

func (s *site) loadPins() pins {
	p := pins{path: s.file.LockPath()}
	p.lock, p.err = composition.LoadLock(p.path)
	return p
}

func (p pins) find(m composition.Member) (composition.Pin, error) {
	const remedy = "Review the package, then run: frockhost lock"
	name := filepath.Base(p.path)
	if errors.Is(p.err, fs.ErrNotExist) {
		return composition.Pin{}, &composition.Problem{Message: "it is not pinned: there is no " + name, Diagnostics: []string{remedy}}
	} else if p.err != nil {
		return composition.Pin{}, p.err
	}
	pin, ok := p.lock.Find(m.Source)
	if !ok {
		return pin, &composition.Problem{Message: "it is not pinned in " + name, Diagnostics: []string{remedy}}
	}
	return pin, nil
}

// fromLock resolves members to the code that the lock names, and warns of sources that look newer.
func (s *site) fromLock(p pins) resolver {
	return func(ctx context.Context, m composition.Member) resolution {
		pin, err := p.find(m)
		if err != nil {
			return resolution{err: err}
		}
		r := resolution{identity: identity{id: pin.ID, version: pin.Version}}
		code, err := s.packer.FromLock(ctx, m, pin)
		if r.err = err; err != nil {
			return r
		}
		r.code = code
		if confirmed := s.packer.Confirmed(pin); !confirmed.IsZero() {
			if path, newer := pack.Newer(m, confirmed); newer {
				s.advise(Warning{
					Package:     pin.ID,
					Message:     fmt.Sprintf("%s looks newer than the lock; the locked code runs", s.relative(path)),
					Diagnostics: []string{"To run the new code: frockhost lock"},
				})
			}
		}
		return r
	}
}

func (s *site) relative(path string) string {
	if rel, ok := hostfs.Below(s.dir, path); ok {
		return filepath.ToSlash(rel)
	}
	return path
}
