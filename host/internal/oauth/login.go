package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/frockhost/frockhost/internal/composition"
)

// Options are host.LoginOptions, which documents them. The two types convert, so the compiler keeps them alike.
type Options struct {
	Visit        func(url string)
	ClientID     string
	ClientSecret string
	Port         int
}

// Login has the user authorize the host in a browser, and stores the tokens. It answers the challenge of the server's
// latest refusal, if there has been one.
func (a *Account) Login(ctx context.Context, opts Options) error {
	if a.Grant.Authorizes(a.URL) {
		return errors.New("the http grant gives the server an Authorization header, which takes the place of a login; remove the header first")
	}
	previous, err := a.read()
	if err != nil {
		return err
	}
	a.mask(opts.ClientSecret)
	callback, err := listen(opts.Port)
	if err != nil {
		return err
	}
	defer callback.Close()

	f := &flow{account: a, opts: opts, callback: callback, previous: previous}
	handler, err := auth.NewAuthorizationCodeHandler(f.config())
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL, nil)
	if err != nil {
		return err
	}
	refusal := &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{"Www-Authenticate": previous.Challenge}, Body: http.NoBody}
	if err := handler.Authorize(ctx, req, refusal); err != nil {
		return f.explain(ctx, err)
	}
	return a.update(ctx, func(l *login) error {
		*l = f.result
		return nil
	})
}

// A flow is one attempt to log in. The SDK calls its methods one at a time.
type flow struct {
	account  *Account
	opts     Options
	callback *callback
	previous *login

	// unreached is the first error of a request that got no response.
	unreached error
	// hosts are those that have answered a request, and that of the authorization page.
	hosts []string
	// resource is the server's name for itself in the authorization request.
	resource string
	// result is set once the code has been exchanged for tokens.
	result login
}

func (f *flow) config() *auth.AuthorizationCodeHandlerConfig {
	c := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: f.callback.url, AuthorizationCodeFetcher: f.fetchCode, ScopeFilter: f.scopes, NewTokenSource: f.keep,
		RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		Client: &http.Client{Transport: f, Timeout: exchangeTimeout, CheckRedirect: withinOrigin},
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "frockhost", RedirectURIs: []string{f.callback.url}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
	}
	switch id := f.opts.ClientID; {
	case strings.HasPrefix(id, "https://"):
		c.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: id}
	case id != "":
		c.PreregisteredClient = &oauthex.ClientCredentials{ClientID: id}
		if f.opts.ClientSecret != "" {
			c.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: f.opts.ClientSecret}
		}
	}
	return c
}

// withinOrigin lets metadata be fetched through a few redirects, each of which the grant checks. A request with a
// body may hold a code or a secret, so it is redirected only within its origin.
func withinOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	leaves := next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host && first.Method != http.MethodGet
	if len(via) > 5 || leaves || next.Method != first.Method {
		return http.ErrUseLastResponse
	}
	return nil
}

// RoundTrip sends one of the SDK's requests through the grant. The SDK passes over some failures and goes on to guess
// addresses, so the first failure is kept for the user.
func (f *flow) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := f.account.Grant.RoundTrip(req)
	if err == nil {
		f.hosts = append(f.hosts, composition.HostOf(req.URL))
	}
	f.unreached = cmp.Or(f.unreached, err)
	return res, err
}

// scopes adds the scopes of the previous login to those that the server asks for, so that none is lost.
func (f *flow) scopes(asked []string) []string {
	// The SDK adds offline_access by itself, wherever the authorization server offers it.
	had := slices.DeleteFunc(slices.Clone(f.previous.Scopes), func(s string) bool { return s == "offline_access" })
	return distinct(append(had, asked...))
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// fetchCode sends the user to the authorization page, and waits until the browser comes back.
func (f *flow) fetchCode(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	page, err := url.Parse(args.URL)
	if err != nil {
		return nil, err
	}
	// The browser would open any address, with the user's cookies, so the page is held to the grant too.
	if err := f.account.Grant.Check(ctx, page); err != nil {
		return nil, fmt.Errorf("the authorization page: %w", err)
	}
	f.resource, f.unreached, f.hosts = page.Query().Get("resource"), nil, append(f.hosts, composition.HostOf(page))
	returned := f.callback.expect(page.Query().Get("state"))
	f.opts.Visit(page.String())
	select {
	case query := <-returned:
		if refusal := query.Get("error"); refusal != "" {
			return nil, fmt.Errorf("the login was refused: %.200q", strings.TrimSpace(refusal+" "+query.Get("error_description")))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// keep takes the tokens, and what is needed to refresh them, from the SDK.
func (f *flow) keep(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
	f.result = login{
		Version: formatVersion, URL: f.account.URL, Challenge: f.previous.Challenge, Scopes: c.Scopes, Hosts: distinct(f.hosts),
		AccessToken: token.AccessToken, RefreshToken: token.RefreshToken, Expiry: token.Expiry,
		TokenURL: c.Endpoint.TokenURL, AuthStyle: c.Endpoint.AuthStyle, Resource: f.resource, ClientID: c.ClientID, ClientSecret: c.ClientSecret,
	}
	return oauth2.StaticTokenSource(token), nil
}

// explain adds the likely cause or the remedy to the SDK's error.
func (f *flow) explain(ctx context.Context, err error) error {
	said := f.account.excerpt(err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case f.unreached != nil && !strings.Contains(said, f.unreached.Error()):
		return fmt.Errorf("%s; before that: %s", said, f.account.excerpt(f.unreached))
	case f.unreached == nil && f.resource == "" && strings.Contains(said, "regist"):
		return fmt.Errorf("%s; the server may have no login, or take only clients that you register with it and name with --client-id", said)
	}
	return errors.New(said)
}
