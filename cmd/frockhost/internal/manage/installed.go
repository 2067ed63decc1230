package manage

import (
	"context"
	"errors"

	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/scaffold"
)

// A registrySource is a server in npm or PyPI.
type registrySource struct{ spec install.Spec }

func parseRegistry(written string) (source, error) {
	spec, err := install.Parse(written)
	if err != nil {
		return nil, UsageError{err}
	}
	return registrySource{spec}, nil
}

func (s registrySource) bring(ctx context.Context, a *addition) error { return a.bringServer(ctx, s) }

func (s registrySource) name() string { return idFromPackage(s.spec.Name) }

func (registrySource) url() string { return "" }

func (s registrySource) isIn(dir string) bool {
	made, err := install.MadeFor(dir)
	return err == nil && made.Registry == s.spec.Registry && made.Name == s.spec.Name && (s.spec.Bin == "" || made.Bin == s.spec.Bin)
}

func (s registrySource) install(ctx context.Context, a *addition, dir string) (scaffold.Server, error) {
	if a.Options.Offline {
		return scaffold.Server{}, errors.New("nothing is installed while offline; leave out --offline")
	}
	a.progress("installing " + s.spec.String())
	server, err := s.create(ctx, a.request.early, dir)
	a.outcome.Notes = append(a.outcome.Notes, server.Notes...)
	return scaffold.Server{Version: server.SemVer, Description: server.Description, Command: server.Command}, err
}

// create installs the server in dir, or moves it there if it has been installed ahead.
func (s registrySource) create(ctx context.Context, early *earlyInstall, dir string) (install.Server, error) {
	if early != nil {
		return early.moveTo(dir)
	}
	return install.Create(ctx, dir, s.spec)
}
