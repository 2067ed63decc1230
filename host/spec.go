package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// spec says how to start a package.
func (s *site) spec(p *composition.Package) *instance.Spec {
	spec := &instance.Spec{Package: *p, Sandbox: s.opts.Sandbox.mode(), Logger: s.log.Named(p.Manifest.ID), Mask: s.vault.For(p.Grants).Mask}
	artifact, kind := p.Artifact, p.Manifest.Runtime.Kind
	switch {
	case p.Builtin != "":
		spec.Program, spec.Args = openSelf, s.builtins.packages[p.Builtin]
	case kind == manifest.RuntimeMCP:
		file := s.file
		spec.Server = s.server(func() (composition.Package, *composition.File) { return *p, file }, nil)
	case kind == manifest.RuntimeJS:
		spec.Program, spec.Args = s.runtime(kind)
		spec.Bundle = func() ([]byte, error) {
			data, err := s.packer.Blobs.Read(artifact)
			return data, explainBlob(artifact, err)
		}
	default:
		spec.Program = func() (*os.File, error) {
			f, err := s.packer.Blobs.OpenUnchecked(artifact)
			return f, explainBlob(artifact, err)
		}
		spec.Check = func(f *os.File) error { return explainBlob(artifact, blobs.CheckFile(f, artifact)) }
	}
	return spec
}

// runtime returns the program that runs packages of a kind, and its arguments.
func (s *site) runtime(kind manifest.RuntimeKind) (open func() (*os.File, error), args []string) {
	if args, ok := s.builtins.runtimes[kind]; ok {
		return openSelf, args
	}
	return func() (*os.File, error) {
		return nil, &composition.Problem{
			Message:     fmt.Sprintf("this program has no runtime for %s packages", kind),
			Diagnostics: []string{"A program that embeds the host passes one to host.Main."},
		}
	}, nil
}

// explainBlob makes a problem of an artifact that is changed or gone, and returns other errors as they are.
func explainBlob(artifact manifest.Digest, err error) error {
	if !errors.Is(err, blobs.ErrCorrupt) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return &composition.Problem{
		Message: "the stored artifact does not hash to its pin, so it was not started",
		Diagnostics: []string{
			fmt.Sprintf("pinned: %s", artifact), err.Error(),
			"Find out what changed the state folder. To build the artifact again, run: frockhost verify",
		},
	}
}
