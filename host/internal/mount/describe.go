package mount

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A SecretUse is host.SecretUse, which documents it.
type SecretUse int

const (
	SecretsIfNeeded SecretUse = iota
	SecretsNever
	SecretsAtOnce
)

// A Candidate is a package that need not be part of a composition yet.
type Candidate struct {
	composition.Member
	// Draft, if set, stands in for the package's manifest.
	Draft   *manifest.Manifest
	Secrets SecretUse
}

// Describe builds a package, runs it in a temporary state folder with no config, and returns what it reports.
func Describe(ctx context.Context, file *composition.File, c Candidate, opts Options) (*manifest.Report, error) {
	e, err := newScratchEnvironment(file, opts)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(e.StateDir)
	report, failures := e.newMounter().describe(ctx, c)
	return report, errorOf(ctx, failures)
}

// newScratchEnvironment returns a trial in a temporary state folder, which the caller must remove. Logins still come
// from the state folder of opts, which stays hidden from packages.
func newScratchEnvironment(file *composition.File, opts Options) (_ *Environment, err error) {
	lasting := opts.StateDir
	opts.StateDir, err = os.MkdirTemp("", "frockhost-describe-")
	if err != nil {
		return nil, err
	}
	opts.SecretFiles = append(slices.Clone(opts.SecretFiles), lasting)
	e, err := newEnvironment(file, opts)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(opts.StateDir))
	}
	e.loginsIn = lasting
	return e, nil
}

func (m *mounter) describe(ctx context.Context, c Candidate) (*manifest.Report, failure.List) {
	member := c.Member
	var code composition.Code
	var err error
	if c.Draft != nil {
		code, err = m.packer.FromDraft(ctx, member, c.Draft)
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
	m.makeGrantedFolders(p)
	report, failures := m.hear(ctx, p, c.Secrets)
	if failures != nil {
		return nil, failures
	}
	// The report is about to become a manifest, which is committed and shown to models.
	masked := report.Masked(m.Vault.Mask)
	if !reflect.DeepEqual(masked.Tools, report.Tools) || !reflect.DeepEqual(masked.MCP, report.MCP) {
		return nil, failure.SubjectOf(p).Failed(failure.Health, "what it says of itself holds one of the composition's secrets, which must stay out of a manifest",
			"Keep the secret from the server, for example by putting it in the headers of an http grant.")
	}
	return masked, nil
}

// hear starts a package and returns its report. A server that the lock does not pin is tried with placeholders first,
// since nobody has reviewed it yet.
func (m *mounter) hear(ctx context.Context, p *composition.Package, use SecretUse) (*manifest.Report, failure.List) {
	atHand, _ := m.secretsOf(p)
	if use == SecretsNever || use == SecretsIfNeeded && len(atHand) > 0 && !m.isPinned(p) {
		report, failures := m.withoutSecrets().hearOnce(ctx, p)
		switch {
		case failures == nil && (len(report.Tools) > 0 || report.MCP.HasContent()):
			return report, nil
		case use == SecretsNever, ctx.Err() != nil, failures != nil && failures[0].Phase == failure.Resolve:
			return report, failures
		}
		m.Warn(failure.Warning{
			Package: p.Manifest.ID,
			Message: "it offers nothing with placeholders, so it is started again with its secrets: " + strings.Join(atHand, ", "),
		})
	}
	return m.hearOnce(ctx, p)
}

func (m *mounter) hearOnce(ctx context.Context, p *composition.Package) (*manifest.Report, failure.List) {
	report, failures := instance.Describe(ctx, m.specFor(p, m.starterFor(p, atOnce)))
	return report, m.withSecretsAdvice(p, failures)
}

// isPinned reports whether the lock pins this very code and manifest.
func (m *mounter) isPinned(p *composition.Package) bool {
	lock := loadLock(m.file).lock
	return lock != nil && slices.ContainsFunc(lock.Packages, func(pin composition.Pin) bool {
		return pin.Manifest == p.Manifest.Hash() && pin.Artifact(composition.AnyPlatform) == p.Artifact
	})
}
