package host

import (
	"context"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/manifest"
)

// Describe builds the package in dir, runs it with no config and no authority, and returns what it
// says of itself. It needs no composition and keeps no state. opts may be nil.
//
// A package that does not build, start or answer gives a [*MountError].
func Describe(ctx context.Context, dir string, opts *Options) (*manifest.Report, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	o := opts.withDefaults(dir)
	if o.StateDir, err = os.MkdirTemp("", "frockhost-describe-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(o.StateDir)
	s, err := siteOf(nil, o)
	if err != nil {
		return nil, err
	}

	member := composition.Member{Source: dir, Dir: abs, Limits: composition.DefaultLimits()}
	who := identity{source: dir}
	code, err := s.packer.FromSource(ctx, member)
	var report *manifest.Report
	if err == nil {
		p := &composition.Package{Member: member, Manifest: code.Manifest, Artifact: code.Artifact}
		who = identityOf(p)
		report, err = instance.Describe(ctx, s.spec(p))
	}
	switch {
	case err == nil:
		return report, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &MountError{Failures: who.failures(err)}
}
