package mount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// A Publication is host.Publication, which documents it.
type Publication struct {
	Dir        string
	To         string
	Platforms  []string
	Overwrite  bool
	AllowFiles []string
}

// Target returns the repository that p goes to. Its Ref is empty if p names no tag.
func (p Publication) Target() (composition.Reference, error) {
	for _, platform := range p.Platforms {
		if !composition.IsPlatform(platform) {
			return composition.Reference{}, fmt.Errorf("%q is not a platform as Go names it, such as linux/amd64 or darwin/arm64", platform)
		}
	}
	if !strings.HasPrefix(p.To, "oci://") {
		return composition.Reference{}, errors.New("write where the package goes as oci://HOST/NAME, with :TAG if that is not its version")
	}
	to, err := composition.ParseFetched(p.To)
	switch {
	case err != nil:
		return to, err
	case strings.Contains(p.To, "@"):
		return to, errors.New("a digest comes from the content, so it cannot be chosen; name a tag, or none")
	case !strings.HasSuffix(p.To, ":"+to.Ref):
		to.Ref = ""
	}
	return to, nil
}

// A PublishReport says what was pushed.
type PublishReport struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	// Source is what a composition lists, and Repository is "HOST/NAME".
	Source     string `json:"source"`
	Repository string `json:"repository"`
	// Digest is that of the OCI manifest, which locks pin and signatures cover.
	Digest manifest.Digest `json:"digest"`
	// Platforms is ["any"] for a package that is the same on all, and empty for a remote server.
	Platforms []string `json:"platforms"`
}

// Publish builds a package in a temporary state folder, tries it, and pushes it.
func Publish(ctx context.Context, file *composition.File, p Publication, opts Options) (*PublishReport, error) {
	to, err := p.Target()
	switch {
	case err != nil:
		return nil, err
	case opts.Offline:
		return nil, errors.New("nothing can be published while offline")
	}
	e, err := newScratchEnvironment(file, opts)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(e.StateDir)

	member, err := memberToTry(file, p.Dir)
	if err != nil {
		return nil, err
	}
	release, err := e.packer.Release(ctx, member, to.Ref, p.Platforms)
	if err != nil {
		return nil, errorOf(ctx, failure.Subject{Source: member.Source}.FailedWith(failure.Resolve, err))
	}
	e.learnSecrets(file)
	if err := e.packer.Screen(release, &e.Vault, p.AllowFiles); err != nil {
		return nil, err
	}
	if err := errorOf(ctx, e.newMounter().tryRelease(ctx, member, release.Code)); err != nil {
		return nil, err
	}
	digest, err := e.packer.Push(ctx, release, to.Repository, p.Overwrite)
	if err != nil {
		return nil, err
	}
	return &PublishReport{
		ID: release.Manifest.ID, Version: release.Manifest.Version, Source: to.At(release.Tag), Repository: to.Repository,
		Digest: digest, Platforms: append([]string{}, release.Files.Platforms()...),
	}, nil
}

// memberToTry returns the package in dir as file lists it, since a server may need its arguments and grants in order
// to start, but with folders that it can only read. A package that is not listed has none of those.
func memberToTry(file *composition.File, dir string) (composition.Member, error) {
	abs, err := filepath.Abs(dir)
	member := composition.Member{Limits: composition.DefaultLimits()}
	for _, listed := range file.Members() {
		if listed.Dir != "" && hostfs.RealPath(listed.Dir) == hostfs.RealPath(abs) {
			member = listed
		}
	}
	member.Source, member.Dir, member.Grants.Workspace = dir, abs, slices.Clone(member.Grants.Workspace)
	for i := range member.Grants.Workspace {
		member.Grants.Workspace[i].Write = false
	}
	return member, err
}

// tryRelease starts code, and compares what it reports with its manifest. The code gets no config and no other
// package, since those are up to whoever lists it.
func (m *mounter) tryRelease(ctx context.Context, member composition.Member, code composition.Code) failure.List {
	p := &composition.Package{Member: member, Manifest: code.Manifest, Artifact: code.Artifact}
	m.makeGrantedFolders(p)
	failures := m.withSecretsAdvice(p, instance.Diagnose(ctx, m.specFor(p, m.starterFor(p, atOnce))))
	if len(failures) > 0 && code.Manifest.Runtime.Kind == manifest.RuntimeMCP && member.Position.Line == 0 {
		last := &failures[len(failures)-1]
		last.Diagnostics = append(last.Diagnostics, "If it needs arguments or grants in order to start, list it with them in "+filepath.Base(m.file.Path())+".")
	}
	return failures
}
