package manage

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/credential"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/manifest"
)

const loginTimeout = 10 * time.Minute

// WithLoginTimeout returns a context that ends when the user has taken too long to log in.
func WithLoginTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, loginTimeout, errors.New("the login was not completed within "+loginTimeout.String()))
}

// parseAddress reads the address of a remote server. No error repeats it, since it may hold a token.
func parseAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "":
		return nil, usagef("write the server's address as in https://mcp.example.com/mcp")
	case len(credential.InURL(address)) > 0:
		return nil, usagef("%s seems to hold a credential, and a server's address goes into its manifest and the lock; "+
			"leave the credential out, and log in or give it with --header.\n"+
			"If it is none, write the address into a manifest as runtime.url, and add that folder", credential.Hide(address))
	}
	return u, nil
}

// reaching returns the settings with the http grant that leads to a remote server. An empty address stands for a
// server on this machine, or for one whose manifest has its address.
func (s Settings) reaching(address string) (Settings, error) {
	switch {
	case address == "" && len(s.Headers) > 0:
		return s, usagef("--header is for a remote server, so give its address too")
	case address == "":
		return s, nil
	}
	u, err := url.Parse(address)
	if err != nil {
		return s, err
	}
	grant := edit.Endpoint{Host: composition.HostOf(u), Headers: s.Headers}
	others := slices.DeleteFunc(slices.Clone(s.HTTP), func(e edit.Endpoint) bool { return strings.EqualFold(e.Host, grant.Host) })
	s.HTTP, s.Headers = slices.Insert(others, 0, grant), nil
	return s, nil
}

// logIn logs in to a remote server, if it asks for that. It grants the entry the login's hosts, and returns those
// that are new to it.
//
// A server's login is often on another host, which the user cannot know beforehand. So for a server that the
// composition does not list yet, the login may lead to any public host. A listed server is held to its entry.
func (c *Change) logIn(ctx context.Context, e *entry, dir string, m *manifest.Manifest) (granted []string, _ error) {
	if len(e.Args)+len(e.Env) > 0 {
		return nil, usagef("arguments and --env are for a server on this machine; give a remote server its token with --header")
	}
	if c.Options.Offline {
		return nil, errors.New("a remote server cannot be asked for its tools while offline; leave out --offline")
	}
	server := e.trial(dir).server(m)
	if e.listed == "" {
		server.HTTP = append(slices.Clone(server.HTTP), composition.HTTPGrant{Host: "*"})
	}
	ctx, cancel := WithLoginTimeout(ctx)
	defer cancel()
	login, err := host.LoginServer(ctx, c.File, server, c.Login, c.Options)
	if err != nil {
		return nil, err
	}
	c.OnUndo(login.Undo)
	for _, name := range login.Hosts {
		if e.listed == "" && !slices.ContainsFunc(e.HTTP, func(h edit.Endpoint) bool { return strings.EqualFold(h.Host, name) }) {
			e.HTTP, granted = append(e.HTTP, edit.Endpoint{Host: name}), append(granted, name)
		}
	}
	return granted, c.enter(e)
}
