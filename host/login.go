package host

import (
	"context"
	"fmt"

	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/oauth"
	"github.com/frockhost/frockhost/internal/composition"
)

// LoginOptions say how to log in to a remote MCP server.
type LoginOptions struct {
	// Visit must have the user open an address in a browser on this machine. It is required.
	Visit func(url string)
	// ClientID names a client that has been registered with the authorization server, or is the https address of a
	// client's metadata document. If it is empty, the host registers itself.
	ClientID     string
	ClientSecret string
	// Port is the port of 127.0.0.1 that the browser comes back to. The default is any free port.
	Port int
}

// Login has the user authorize the host at the composition's remote server with this id, and keeps the tokens in the
// state folder, where running hosts find them. It waits for the user until ctx ends. opts may be nil.
func Login(ctx context.Context, file, id string, login LoginOptions, opts *Options) error {
	trial, err := mount.NewTrial(file, (*mount.Options)(opts), new([]Warning))
	if err != nil {
		return err
	}
	p, err := trial.FindRemote(ctx, id)
	if err != nil {
		return err
	}
	_, err = mount.Login{Options: oauth.Options(login), Package: p}.Run(ctx, trial.CurrentFile(), opts.withDefaults(file))
	return err
}

// A ServerLogin is the outcome of [LoginServer]. Its field Hosts lists the hosts that the server's http grant must name
// for the login's sake. Its method Undo removes the login again, unless the user was logged in before.
type ServerLogin = mount.ServerLogin

// LoginServer is [Login] for a remote server that is to join the composition file, which need not exist yet. The
// server's Manifest must be set. LoginServer logs in only if the server will not list its tools otherwise.
func LoginServer(ctx context.Context, file string, server WrappedServer, login LoginOptions, opts *Options) (*ServerLogin, error) {
	f, err := server.composition(file)
	if err != nil {
		return nil, err
	}
	if server.Manifest == nil || !server.Manifest.Runtime.IsRemote() {
		return nil, fmt.Errorf("%s is not a remote server", server.Dir)
	}
	p := composition.Package{Member: composition.Member{Source: server.Dir}, Manifest: server.Manifest}
	p.Grants.HTTP = server.HTTP
	return mount.Login{Options: oauth.Options(login), Package: p, IfNeeded: true}.Run(ctx, f, opts.withDefaults(file))
}

// Logout removes the tokens of the remote server with this id from the state folder, and reports whether it had any.
// It does not tell the server. opts may be nil.
func Logout(ctx context.Context, file, id string, opts *Options) (removed bool, _ error) {
	return oauth.Logout(ctx, opts.withDefaults(file).StateDir, id)
}
