// Package oauth logs the user in to remote MCP servers, and adds the tokens to the host's requests.
//
// # The problem
//
// A token is the user's authority at one server. Several hosts may use it at once, and many servers accept a
// refresh token only once, and end the login if they see it twice. The server also chooses every address of the
// login, so none of those addresses can be trusted.
//
// # Invariants
//
//   - A login belongs to one package and one URL, and its access token is sent to no other URL.
//   - Every request, whether to the server or to an address that it names, goes through the package's http grant.
//   - A login's file changes only under its lock. Whoever holds the lock reads the file again before refreshing, so
//     no refresh token is used twice.
//   - A token is masked from the moment at which it is read.
//
// The flow itself, with discovery, registration and PKCE, is that of the MCP SDK's auth package.
package oauth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/text"
)

const (
	// expiryMargin is how long before its expiry an access token is replaced.
	expiryMargin = 10 * time.Second
	// exchangeTimeout bounds one request to an authorization server.
	exchangeTimeout = 20 * time.Second
)

// A Grant makes the requests that a package's http grant allows, and follows no redirect.
type Grant interface {
	http.RoundTripper
	// Check returns the error with which the grant would refuse to fetch u.
	Check(ctx context.Context, u *url.URL) error
	// Authorizes reports whether the grant adds an Authorization header of its own to requests for address. Such a
	// header takes the place of a login.
	Authorizes(address string) bool
}

// An Account is the user's login, if there is one, to the server of one package. It keeps nothing in memory, so it
// follows what other processes do to the login. It is safe for concurrent use.
type Account struct {
	StateDir string
	// ID is the package's id, and URL is its server's address.
	ID, URL string
	Grant   Grant
	Vault   *secret.Vault
}

// A LoginNeededError says that the server will not act on a request until the user logs in.
type LoginNeededError struct {
	// ID is the package's id.
	ID     string
	Reason string
}

func (e *LoginNeededError) Error() string {
	return fmt.Sprintf("%s; run: frockhost login %s", e.Reason, e.ID)
}

// Do sends a request to the server, with the access token if there is one. If the server rejects the token of a POST,
// Do refreshes it and sends the request again, since it was not acted on. If the user has to log in, the error wraps
// a [*LoginNeededError]. Other methods carry none of the user's calls, so their refusals are returned as they are.
func (a *Account) Do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	if a.Grant.Authorizes(a.URL) {
		return a.send(ctx, method, header, body, "")
	}
	rejected := ""
	for retried := false; ; retried = true {
		token, err := a.accessToken(ctx, rejected)
		if err != nil {
			return nil, egress.Unsent(err)
		}
		res, err := a.send(ctx, method, header, body, token)
		if err != nil {
			return nil, err
		}
		reason := refusalOf(res)
		if reason == "" || method != http.MethodPost {
			return res, nil
		}
		res.Body.Close()
		if res.StatusCode == http.StatusUnauthorized && token != "" && !retried {
			rejected = token
			continue
		}
		// The challenge says where to log in and for which scopes, and the login may be made by another process.
		err = a.update(ctx, func(l *login) error {
			l.Challenge = res.Header.Values("Www-Authenticate")
			return nil
		})
		return nil, egress.Unsent(errors.Join(&LoginNeededError{a.ID, reason}, err))
	}
}

func (a *Account) send(ctx context.Context, method string, header http.Header, body []byte, token string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, a.URL, bytes.NewReader(body))
	if err != nil {
		return nil, egress.Unsent(err)
	}
	// With GetBody, Go's HTTP/2 client would repeat a request whose stream the server has reset.
	req.Header, req.GetBody = header.Clone(), nil
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return a.Grant.RoundTrip(req)
}

// refusalOf says why a response asks for a login, or returns "" if it does not.
func refusalOf(res *http.Response) string {
	challenges, _ := oauthex.ParseWWWAuthenticate(res.Header.Values("Www-Authenticate")) // A malformed one asks for no scope.
	lacksScope := func(c oauthex.Challenge) bool { return c.Params["error"] == "insufficient_scope" }
	switch {
	case res.StatusCode == http.StatusUnauthorized:
		return "the server needs a login"
	case res.StatusCode == http.StatusForbidden && slices.ContainsFunc(challenges, lacksScope):
		return "the server needs more permissions than the login has"
	}
	return ""
}

// accessToken returns the token to send, or "" if there is no login. It first refreshes a token that is about to
// expire, or that is the one which the server has just rejected.
func (a *Account) accessToken(ctx context.Context, rejected string) (string, error) {
	stale := func(l *login) bool {
		return l.RefreshToken != "" && (l.AccessToken == rejected || !l.Expiry.IsZero() && time.Until(l.Expiry) < expiryMargin)
	}
	l, err := a.read()
	if err != nil {
		return "", err
	}
	token := l.AccessToken
	if stale(l) {
		err = a.update(ctx, func(now *login) (err error) {
			if now.AccessToken == token && stale(now) { // Otherwise another process has refreshed it meanwhile.
				err = a.refresh(ctx, now)
			}
			token = now.AccessToken
			return err
		})
	}
	return token, err
}

// refresh exchanges l's refresh token for new tokens, or drops both if the authorization server has ended the login.
func (a *Account) refresh(ctx context.Context, l *login) error {
	// The exchange outlives a caller that gives up, because its answer may hold the only refresh token that still works.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: a.Grant, CheckRedirect: withinOrigin, Timeout: exchangeTimeout})
	// oauth2's own refresher cannot send the resource, which MCP requires in every request for a token.
	exchange := clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.RefreshToken}, "resource": {l.Resource}},
	}
	token, err := exchange.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && endsLogin(refusal) {
		token, err = &oauth2.Token{}, nil
	}
	if err != nil {
		return fmt.Errorf("the login could not be refreshed: %s", a.excerpt(err))
	}
	l.AccessToken, l.RefreshToken, l.Expiry = token.AccessToken, token.RefreshToken, token.Expiry
	return nil
}

// endsLogin tells a refusal that is final from one that may pass, such as that of an overloaded server.
func endsLogin(refusal *oauth2.RetrieveError) bool {
	return slices.Contains([]string{"invalid_grant", "invalid_client", "unauthorized_client"}, refusal.ErrorCode)
}

// excerpt returns, on one line, the start of an error that may quote a whole reply.
func (a *Account) excerpt(err error) string {
	return text.Cut(strings.Join(strings.Fields(a.Vault.Mask(err.Error())), " "), 512)
}
