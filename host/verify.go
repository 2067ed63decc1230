package host

import (
	"cmp"
	"context"
	"slices"

	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/run"
)

// A Report is the outcome of [Verify].
type Report struct {
	// OK reports that every package mounted and no check failed. Warnings do not affect it.
	OK       bool            `json:"ok"`
	Packages []PackageReport `json:"packages"`
	Checks   []CheckReport   `json:"checks"`
	Warnings []Warning       `json:"warnings"`
	Sandbox  SandboxReport   `json:"sandbox"`
}

// A PackageReport says whether one package is OK, and lists its Failures.
type PackageReport = mount.PackageReport

// Verify builds the composition's sources afresh, compares them with its lock, mounts them and makes
// the composition's checks on throw-away state. It does not open the database. opts may be nil.
//
// Whatever fails is in the report. The error is for a composition that could not be judged: a
// [*composition.Error], an unusable state folder, or ctx's ending.
func Verify(ctx context.Context, file string, opts *Options) (*Report, error) {
	report := &Report{Warnings: []Warning{}}
	trial, err := mount.NewTrial(file, (*mount.Options)(opts), &report.Warnings)
	if err != nil {
		return nil, err
	}
	report.Sandbox = ProbeSandbox(trial.Sandbox)
	checks := trial.CurrentFile().Checks()
	if len(checks) > 0 {
		discard, err := trial.UseThrowAwayState()
		if err != nil {
			return nil, err
		}
		defer discard()
	}

	gen, packages, err := trial.Verify(ctx, report.Sandbox.Enforced)
	if err != nil {
		return nil, err
	}
	if gen != nil {
		defer gen.Release()
		run.WarnOfToolLimits(gen)
	}
	report.Packages = packages
	report.Checks, err = makeChecks(ctx, gen, checks)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(report.Warnings, func(a, b Warning) int { return cmp.Compare(a.Package, b.Package) })
	report.OK = gen != nil && !slices.ContainsFunc(report.Checks, func(c CheckReport) bool { return !c.OK && !c.Skipped })
	return report, nil
}
