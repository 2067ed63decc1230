package host

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// A Report is the outcome of [Verify].
type Report struct {
	// OK reports that every package mounted and every check passed. Warnings do not affect it.
	OK       bool            `json:"ok"`
	Packages []PackageReport `json:"packages"`
	Checks   []CheckReport   `json:"checks"`
	Warnings []Warning       `json:"warnings"`
	Sandbox  SandboxReport   `json:"sandbox"`
}

// A PackageReport is the outcome for one package.
type PackageReport struct {
	// ID is the package's source if no manifest could be read.
	ID       string    `json:"id"`
	Version  string    `json:"version,omitempty"`
	Source   string    `json:"source"`
	OK       bool      `json:"ok"`
	Failures []Failure `json:"failures"`
	// Unpinned is the program outside the lock that runs a wrapped server, such as node.
	Unpinned string `json:"unpinned,omitempty"`
}

// Verify builds the composition's sources afresh, compares them with its lock, mounts them and makes
// the composition's checks on throw-away state. It does not open the database. opts may be nil.
//
// Whatever fails is in the report. The error is for a composition that could not be judged: a
// [*composition.Error], an unusable state folder, or ctx's ending.
func Verify(ctx context.Context, file string, opts *Options) (*Report, error) {
	s, err := newSite(file, opts)
	if err != nil {
		return nil, err
	}
	report := &Report{Packages: []PackageReport{}, Warnings: []Warning{}, Sandbox: ProbeSandbox(s.opts.Sandbox)}
	s.collectWarnings(&report.Warnings)

	discard, err := s.useThrowAwayState()
	if err != nil {
		return nil, err
	}
	defer discard()

	pins := s.loadPins()
	s.warnOfUnusedPins(pins)
	plan, found, failures := s.resolve(ctx, s.againstLock(pins, report.Sandbox.Enforced))
	gen, failures, err := s.mount(ctx, plan, failures)
	if err != nil {
		return nil, err
	}
	if gen != nil {
		defer gen.release()
	}
	if report.Checks, err = s.check(ctx, gen); err != nil {
		return nil, err
	}

	for _, r := range found {
		report.Packages = append(report.Packages, PackageReport{
			ID: cmp.Or(r.id, r.source), Version: r.version, Source: r.source, OK: true, Failures: []Failure{}, Unpinned: s.interpreter(r.code),
		})
	}
	for _, f := range failures {
		report.add(f)
	}
	slices.SortStableFunc(report.Warnings, func(a, b Warning) int { return cmp.Compare(a.Package, b.Package) })
	report.OK = len(failures) == 0 && !slices.ContainsFunc(report.Checks, func(c CheckReport) bool { return !c.OK })
	return report, nil
}

func (s *site) interpreter(code composition.Code) string {
	for _, m := range s.file.Members() {
		if m.Source == code.Source && code.Manifest != nil {
			return tree.Interpreter(code.Manifest.Runtime.Command, m.Dir)
		}
	}
	return ""
}

func (r *Report) add(f Failure) {
	i := slices.IndexFunc(r.Packages, func(p PackageReport) bool { return p.Source == f.Source })
	if i < 0 { // a failure of the file as a whole
		i, r.Packages = len(r.Packages), append(r.Packages, PackageReport{ID: f.Package, Source: f.Source})
	}
	r.Packages[i].OK = false
	r.Packages[i].Failures = append(r.Packages[i].Failures, f)
}

// againstLock resolves members by building them afresh and comparing that with their pins.
//
// "The code changed" is seldom the difference that an author needs to hear of. So where the sandbox
// holds, sources that fail the comparison are examined too, as `frockhost manifest` would examine
// them. A prebuilt program or a server that contradicts its pin is not: no sources explain it.
func (s *site) againstLock(p pins, confined bool) resolver {
	return func(ctx context.Context, m composition.Member) resolution {
		pin, err := p.find(m)
		r := resolution{identity: identity{id: pin.ID, version: pin.Version}, err: err}
		if err == nil {
			code, err := s.packer.Compare(ctx, m, pin)
			if r.err = err; err == nil {
				r.code = code
			}
		}
		if r.err == nil || !confined {
			return r
		}
		code, err := s.packer.FromSource(ctx, m)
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

func (s *site) warnOfUnusedPins(p pins) {
	if p.err != nil {
		return
	}
	for _, pin := range p.lock.Packages {
		if !slices.ContainsFunc(s.file.Members(), func(m composition.Member) bool { return m.Source == pin.Source }) {
			s.warn(Warning{
				Package:     pin.ID,
				Message:     fmt.Sprintf("%s pins %s, which the composition does not list", filepath.Base(p.path), pin.Source),
				Diagnostics: []string{"To drop the pin, run: frockhost lock"},
			})
		}
	}
}
