package mount

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/pack"
)

// A resolution is the outcome of looking for one package's code. It may have both code and an error, because code
// that differs from its pin can still be examined, though it is never served.
type resolution struct {
	failure.Subject
	code composition.Code
	err  error
}

// A resolver finds the code of one of the file's packages.
type resolver func(context.Context, composition.Member) resolution

// resolve finds the code of every package, plans the file with that code, and returns every failure.
func (m *mounter) resolve(ctx context.Context, find resolver) (*composition.Plan, []resolution, failure.List) {
	members := m.file.Members()
	found := make([]resolution, len(members))
	inParallel(len(members), func(i int) {
		r := find(ctx, members[i])
		r.Source = members[i].Source
		if declared := r.code.Manifest; declared != nil {
			r.ID, r.Version = declared.ID, declared.Version
		}
		found[i] = r
	})

	var code []composition.Code
	var failures failure.List
	for _, r := range found {
		if r.code.Manifest != nil {
			code = append(code, r.code)
		}
		if r.err != nil {
			failures = append(failures, r.FailedWith(failure.Resolve, r.err).MarkTemporary()...)
		}
	}
	plan := m.file.Plan(code)
	for _, w := range plan.Warnings {
		m.WarnOnce(warningOf(w))
	}
	return plan, found, slices.Concat(failures, m.problemsOf(plan, found), m.checkCommands(plan).MarkTemporary())
}

// problemsOf returns a plan's problems as failures. A problem of no one package is put down to the file.
func (m *mounter) problemsOf(plan *composition.Plan, found []resolution) (failures failure.List) {
	for _, p := range plan.Problems {
		subject := failure.Subject{Source: filepath.Base(m.file.Path())}
		if i := slices.IndexFunc(found, func(r resolution) bool { return r.Source == p.Source }); i >= 0 {
			subject = found[i].Subject
		}
		failures = append(failures, subject.FailedWith(failure.Resolve, &p)...)
	}
	return failures
}

// fromSource is the resolver that builds a package's sources as they are. The sources of a fetched package are the
// revision that the lock pins.
func (m *mounter) fromSource(ctx context.Context, member composition.Member) resolution {
	if member.IsFetched() {
		return m.fromLock(loadLock(m.file))(ctx, member)
	}
	code, err := m.packer.FromSource(ctx, member)
	if err != nil {
		return resolution{err: err}
	}
	return resolution{code: code}
}

// A lockFile is a composition's lock, or the error of reading it.
type lockFile struct {
	path string
	lock *composition.Lock
	err  error
}

func loadLock(file *composition.File) lockFile {
	l := lockFile{path: file.LockPath()}
	l.lock, l.err = composition.LoadLock(l.path)
	return l
}

// unreadable returns the error of a lock that exists and cannot be read. Such a lock must not be overwritten, since
// that would lose its pins, or the work of a newer release.
func (l lockFile) unreadable() error {
	if errors.Is(l.err, fs.ErrNotExist) {
		return nil
	}
	return l.err
}

func (l lockFile) find(member composition.Member) (composition.Pin, error) {
	const remedy = "Review the package, then run: frockhost lock"
	name := filepath.Base(l.path)
	if errors.Is(l.err, fs.ErrNotExist) {
		return composition.Pin{}, &composition.Problem{Message: "it is not pinned: there is no " + name, Diagnostics: []string{remedy}}
	} else if l.err != nil {
		return composition.Pin{}, l.err
	}
	pin, ok := l.lock.Find(member.Source)
	if !ok {
		return pin, &composition.Problem{Message: "it is not pinned in " + name, Diagnostics: []string{remedy}}
	}
	return pin, nil
}

// fromLock returns the resolver that finds the code which a lock pins. It warns of sources that look newer.
func (m *mounter) fromLock(l lockFile) resolver {
	return func(ctx context.Context, member composition.Member) resolution {
		pin, err := l.find(member)
		if err != nil {
			return resolution{err: err}
		}
		if m.installFrom != nil {
			if code, ok := m.packer.Uninstalled(member, pin); ok {
				return resolution{code: code}
			}
		}
		code, err := m.packer.FromLock(ctx, member, pin)
		if err != nil {
			return resolution{Subject: failure.Subject{ID: pin.ID, Version: pin.Version}, err: err}
		}
		if pin.Origin != nil && pin.Origin.Ref != member.Ref {
			m.WarnOnce(failure.Warning{
				Package:     pin.ID,
				Message:     fmt.Sprintf("the composition names %s; the locked code runs, which is %s", member.At(member.Ref), member.At(pin.Origin.Ref)),
				Diagnostics: []string{"To run the new code: frockhost lock"},
			})
		}
		if confirmed := m.packer.Confirmed(pin); !confirmed.IsZero() {
			if path, newer := pack.Newer(member, confirmed); newer {
				m.WarnOnce(failure.Warning{
					Package:     pin.ID,
					Message:     fmt.Sprintf("%s looks newer than the lock; the locked code runs", relativeTo(m.file.Dir(), path)),
					Diagnostics: []string{"To run the new code: frockhost lock"},
				})
			}
		}
		return resolution{code: code}
	}
}
