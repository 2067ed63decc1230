package mount

import (
	"context"
	"os"
	"reflect"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// Describe builds a package that is not part of file yet, runs it in a temporary state folder with no config, and
// returns what it reports. draft, if set, stands in for the package's manifest.
func Describe(ctx context.Context, file *composition.File, member composition.Member, draft *manifest.Manifest, opts Options) (*manifest.Report, error) {
	dir, err := os.MkdirTemp("", "frockhost-describe-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	lasting := opts.StateDir
	opts.StateDir = dir
	e, err := newEnvironment(file, opts)
	if err != nil {
		return nil, err
	}
	e.loginsIn = lasting
	report, failures := e.newMounter().describe(ctx, member, draft)
	switch {
	case failures == nil:
		return report, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &failure.MountError{Failures: failures}
}

func (m *mounter) describe(ctx context.Context, member composition.Member, draft *manifest.Manifest) (*manifest.Report, failure.List) {
	var code composition.Code
	var err error
	if draft != nil {
		code, err = m.packer.FromDraft(ctx, member, draft)
	} else {
		code, err = m.packer.FromSource(ctx, member)
	}
	if err != nil {
		return nil, failure.Subject{Source: member.Source}.FailedWith(failure.Resolve, err)
	}
	p := &composition.Package{Member: member, Manifest: code.Manifest, Artifact: code.Artifact}
	// A server that has not been described before is asked for all that it has. Any other is spoken to as a mount
	// would speak to it, since its list of tools may depend on that.
	if p.Manifest.Runtime.Kind == manifest.RuntimeMCP && p.Manifest.MCP == nil && len(p.Manifest.Tools) == 0 {
		p.Manifest = new(*p.Manifest)
		p.Manifest.MCP = &manifest.Server{}
	}

	m.learnSecrets(m.file)
	spec := m.specFor(p, m.starterFor(p, atOnce))
	report, failures := instance.Describe(ctx, spec)
	if failures != nil {
		return nil, failures
	}
	// The report is about to become a manifest, which is committed and shown to models.
	masked := report.Masked(m.Vault.Mask)
	if !reflect.DeepEqual(masked.Tools, report.Tools) || !reflect.DeepEqual(masked.MCP, report.MCP) {
		return nil, spec.Subject().Failed(failure.Health, "what it says of itself holds one of the composition's secrets, which must stay out of a manifest",
			"Keep the secret from the server, for example by putting it in the headers of an http grant.")
	}
	return masked, nil
}
