package main

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/manifest"
)

// remoteFlags are the flags of wrap that are for a remote server.
type remoteFlags struct {
	url     string
	headers []string
	login   host.LoginOptions
}

func (a *app) addRemoteFlags(cmd *cobra.Command, f *remoteFlags) {
	cmd.Flags().StringVar(&f.url, "url", "", "the `address` of a remote server, in place of a command")
	cmd.Flags().StringArrayVar(&f.headers, "header", nil, "a header for the server at --url, as `'NAME: VALUE'`; the value may hold ${secret:NAME}")
	a.addLoginFlags(cmd, &f.login)
}

// apply gives the server its URL, and adds the http grant that leads there to its needs. No error repeats a flag's
// value, which may hold a token.
func (f remoteFlags) apply(server *scaffold.Server, needs *edit.Needs) error {
	switch {
	case f.url == "" && f.headers != nil:
		return usagef("--header is for a remote server, so give --url too")
	case f.url == "":
		return nil
	case len(server.Command) > 0:
		return usagef("a server has either --url or a command: drop one")
	}
	u, err := url.Parse(f.url)
	if err != nil || u.Host == "" {
		return usagef("--url takes an address such as https://mcp.example.com/mcp")
	}
	grant := edit.Endpoint{Host: composition.HostOf(u), Headers: map[string]string{}}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return usagef("--header takes 'NAME: VALUE'")
		}
		grant.Headers[name] = strings.TrimSpace(value)
	}
	others := slices.DeleteFunc(needs.HTTP, func(e edit.Endpoint) bool { return strings.EqualFold(e.Host, grant.Host) })
	server.URL, needs.HTTP = f.url, slices.Insert(others, 0, grant)
	return nil
}

// logInToWrap logs in to a remote server, if it asks for that. It adds the login's hosts to needs, and returns the
// addition to the composition that grants those too.
//
// A server's login is often on another host, which the user cannot know beforehand. So for a server that the
// composition does not list yet, the login may lead to any public host. A listed server is held to its entry.
func (a *app) logInToWrap(ctx context.Context, dir string, m *manifest.Manifest, addition *plannedEntry, needs *edit.Needs, login host.LoginOptions) (*plannedEntry, error) {
	if len(needs.Args)+len(needs.Env) > 0 {
		return nil, usagef("--arg and --env are for a server on this machine; give a remote server its token with --header")
	}
	trial := host.WrappedServer{Dir: dir, Manifest: m, HTTP: addition.Member.Grants.HTTP, Composition: addition.Text()}
	if !addition.Listed {
		trial.HTTP = append(slices.Clone(trial.HTTP), composition.HTTPGrant{Host: "*"})
	}
	ctx, cancel := withLoginTimeout(ctx)
	defer cancel()
	hosts, err := host.LoginServer(ctx, a.File, trial, login, a.hostOptions())
	if err != nil || addition.Listed {
		return addition, err
	}
	for _, name := range hosts {
		if !slices.ContainsFunc(needs.HTTP, func(e edit.Endpoint) bool { return strings.EqualFold(e.Host, name) }) {
			needs.HTTP = append(needs.HTTP, edit.Endpoint{Host: name})
		}
	}
	return planEntry(a.File, dir, *needs)
}
