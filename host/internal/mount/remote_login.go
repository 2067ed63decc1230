package mount

import (
	"context"
	"errors"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/oauth"
	"github.com/frockhost/frockhost/internal/composition"
)

// A Login is a request to log in to a remote server, which need not be part of a composition yet.
type Login struct {
	oauth.Options
	// Package needs only its member and its manifest.
	Package composition.Package
	// IfNeeded leaves the login as it is, unless the server refuses to list its tools without a new one.
	IfNeeded bool
}

// A ServerLogin is host.ServerLogin, which documents it.
type ServerLogin struct {
	Hosts []string
	fresh *oauth.Account // fresh is nil if the user was logged in before.
}

// Undo removes the login, unless the user was logged in before.
func (l *ServerLogin) Undo() error {
	if l.fresh == nil {
		return nil
	}
	return l.fresh.Remove()
}

// Run logs in. If a login that was only made because it is needed fails, nothing is left of it.
func (l Login) Run(ctx context.Context, file *composition.File, opts Options) (_ *ServerLogin, err error) {
	e, err := newEnvironment(file, opts)
	if err != nil {
		return nil, err
	}
	m := e.newMounter()
	s := remoteServer{m.serverFor(&l.Package, atOnce)}
	spec, callers := m.specFor(&l.Package, s), &instance.Callers{}

	account, client, err := s.account(spec, callers)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	made := &ServerLogin{}
	if !account.HasTokens() {
		made.fresh = account
	}
	defer func() {
		if err != nil && l.IfNeeded {
			_ = made.Undo() // The error of the login is the one to report.
		}
	}()

	// A refused connection leaves the server's challenge with the login, and the challenge says where to log in.
	session, unconnected := s.connect(ctx, spec, callers)
	if unconnected == nil {
		session.Close()
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	_, needed := errors.AsType[*oauth.LoginNeededError](unconnected)
	if l.IfNeeded && unconnected != nil && !needed {
		return nil, &failure.MountError{Failures: connectFailure(spec, unconnected).Masked(spec.Mask)}
	}
	if needed || !l.IfNeeded {
		if err := account.Login(ctx, l.Options); err != nil {
			return nil, err
		}
	}
	made.Hosts, err = account.Hosts()
	return made, err
}
