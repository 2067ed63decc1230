package mount

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// A PackageReport is the outcome of verifying one package.
type PackageReport struct {
	// ID is the package's id, or its source if no manifest could be read.
	ID       string            `json:"id"`
	Version  string            `json:"version,omitempty"`
	Source   string            `json:"source"`
	OK       bool              `json:"ok"`
	Failures []failure.Failure `json:"failures"`
	// Unpinned names the program outside the lock that runs a wrapped server, such as node.
	Unpinned string `json:"unpinned,omitempty"`
	// URL is the address of a remote server, whose code is not pinned. Skipped reports that, under Options.Offline,
	// only the server's manifest was compared with the lock.
	URL     string `json:"url,omitempty"`
	Skipped bool   `json:"skipped,omitempty"`
}

// UseThrowAwayState gives a trial a temporary state folder, in which its checks can log, and its packages can keep
// data and homes. The caller must call discard after it has released the trial's generation.
func (e *Environment) UseThrowAwayState() (discard func(), err error) {
	e.learnSecrets(e.opened)
	dir, err := os.MkdirTemp("", "frockhost-checks-")
	if err != nil {
		return nil, err
	}
	e.State, err = state.Open(dir, e.Logger)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return func() {
		if err := errors.Join(e.State.Close(), statedir.RemoveAll(dir)); err != nil {
			e.Logger.Warn("the checks' state was not discarded cleanly", "error", err)
		}
	}, nil
}

// Verify builds the sources of a trial's composition afresh, compares them with its lock, and mounts them. confined
// says whether the sandbox is enforced. Verify returns a generation, for the caller to release, only if every package
// has mounted.
func (e *Environment) Verify(ctx context.Context, confined bool) (*Generation, []PackageReport, error) {
	m := e.newMounter()
	pins := loadLock(m.file)
	m.warnOfUnusedPins(pins)
	plan, found, unresolved := m.resolve(ctx, m.againstLock(pins, confined))
	gen, failures, err := m.mount(ctx, plan, unresolved, atOnce)
	if err != nil || len(failures) > 0 {
		gen.Release()
		gen = nil
	}
	return gen, m.reports(found, failures), err
}

func (m *mounter) reports(found []resolution, failures failure.List) []PackageReport {
	reports := []PackageReport{}
	for i, r := range found {
		reports = append(reports, PackageReport{ID: cmp.Or(r.ID, r.Source), Version: r.Version, Source: r.Source, OK: true, Failures: []failure.Failure{}})
		if r.code.Manifest != nil {
			reports[i].URL = r.code.Manifest.Runtime.URL
			reports[i].Skipped = m.Offline && reports[i].URL != "" && !failures.Blames(r.Source)
			reports[i].Unpinned = tree.Interpreter(r.code.Manifest.Runtime.Command, m.filesOf(m.file.Members()[i], r.code))
		}
	}
	for _, f := range failures {
		i := slices.IndexFunc(reports, func(p PackageReport) bool { return p.Source == f.Source })
		if i < 0 { // A failure of the file as a whole gets an entry of its own.
			i, reports = len(reports), append(reports, PackageReport{ID: f.Package, Source: f.Source})
		}
		reports[i].OK, reports[i].Failures = false, append(reports[i].Failures, f)
	}
	return reports
}

// againstLock returns the resolver that builds a package afresh and compares the result with its pin.
//
// "The code changed" is seldom all that an author needs to hear. So if the sandbox is enforced, sources that differ
// from their pin are examined too, as `frockhost manifest` would examine them. A prebuilt program or a server that
// differs from its pin is never run, because it has no sources that could explain the difference.
func (m *mounter) againstLock(l lockFile, confined bool) resolver {
	return func(ctx context.Context, member composition.Member) resolution {
		pin, err := l.find(member)
		if err == nil {
			var code composition.Code
			code, err = m.packer.Compare(ctx, member, pin)
			if err == nil {
				return resolution{code: code, err: m.checkCopy(l.lock, pin)}
			}
		}
		r := resolution{Subject: failure.Subject{ID: pin.ID, Version: pin.Version}, err: err}
		if !confined {
			return r
		}
		code, err := m.packer.FromSource(ctx, member)
		if err != nil {
			return r
		}
		pinned := pin.Artifact(runtime.GOOS + "/" + runtime.GOARCH)
		kind := code.Manifest.Runtime.Kind
		if kind != manifest.RuntimeExec && kind != manifest.RuntimeMCP || pinned == "" || pinned == code.Artifact {
			r.code = code
		}
		return r
	}
}

func (m *mounter) warnOfUnusedPins(l lockFile) {
	if l.err != nil {
		return
	}
	for _, pin := range l.lock.Packages {
		if !slices.ContainsFunc(m.file.Members(), func(member composition.Member) bool { return member.Source == pin.Source }) {
			m.Warn(failure.Warning{
				Package:     pin.ID,
				Message:     fmt.Sprintf("%s pins %s, which the composition does not list", filepath.Base(l.path), pin.Source),
				Diagnostics: []string{"To drop the pin, run: frockhost lock"},
			})
		}
	}
}
