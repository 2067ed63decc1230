package registry

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/version"
)

// maxPages bounds a listing whose pages are empty and lead on for ever.
const maxPages = 2000

// retries gives a request that fails for a passing reason three more tries.
var retries = &retry.GenericPolicy{
	Retryable: retry.DefaultPredicate, Backoff: retry.DefaultBackoff, MaxWait: 10 * time.Second, MaxRetry: 3,
}

// A session is one operation on one repository. It is not safe for concurrent use.
type session struct {
	*remote.Repository
	// credential is what Docker's configuration gave, if the registry asked.
	credential auth.Credential
	// unreadable says that Docker's configuration, or its credential helper, failed.
	unreadable bool
}

func (c *Client) open(ctx context.Context, repository string) (*session, error) {
	r, err := remote.NewRepository(repository)
	if err != nil {
		return nil, err
	}
	guarded := &guard{base: c.transport, patience: c.patience, local: composition.IsLoopback((&url.URL{Host: r.Reference.Registry}).Hostname())}
	s := &session{Repository: r}
	r.PlainHTTP = guarded.local && !speaksTLS(ctx, guarded, r.Reference.Registry)
	r.TagListMaxPages, r.ReferrerListMaxPages = maxPages, maxPages
	r.Client = &auth.Client{
		Client:     &http.Client{Transport: &retry.Transport{Base: guarded, Policy: func() retry.Policy { return retries }}},
		Header:     http.Header{"User-Agent": {"frockhost/" + version.Host}},
		Credential: s.lookUpCredential,
		Cache:      c.tokens,
	}
	return s, nil
}

// speaksTLS reports whether the registry at host shows a certificate, be it a good one or not.
func speaksTLS(ctx context.Context, transport http.RoundTripper, host string) bool {
	probe, err := http.NewRequestWithContext(ctx, http.MethodHead, "https://"+host+"/v2/", nil)
	if err != nil {
		return false
	}
	reply, err := transport.RoundTrip(probe)
	if err != nil {
		return isUntrusted(err)
	}
	_ = reply.Body.Close()
	return true
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

// lookUpCredential goes on without a credential if Docker's configuration fails, since a public package needs none.
// The cause is dropped, because it may quote the credential.
func (s *session) lookUpCredential(ctx context.Context, host string) (auth.Credential, error) {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err == nil {
		s.credential, err = credentials.Credential(store)(ctx, host)
	}
	s.unreadable = err != nil
	return s.credential, nil
}

// explain turns an error of the library, which may be nil, into one with a cause and a remedy. what names the thing
// that was asked for.
func (s *session) explain(ctx context.Context, what string, err error) error {
	host, status := s.Reference.Registry, 0
	if reply, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = reply.StatusCode
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(err, auth.ErrBasicCredentialNotFound):
		return s.refusal()
	case status == http.StatusNotFound || errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("%s was %w in %s/%s; check the name, and for a private package, run: docker login %s",
			what, oci.ErrNotFound, host, s.Reference.Repository, text.ShellWord(host))
	case isUntrusted(err):
		return fmt.Errorf("the registry %s is not trusted: %s; add its authority to the system's certificates, or name it in SSL_CERT_FILE", host, s.printable(err))
	case status != 0:
		return fmt.Errorf("the registry %s answered with %s", host, s.printable(err))
	}
	return fmt.Errorf("the request to the registry %s failed: %s; check the address and the network, and try again", host, s.printable(err))
}

func (s *session) refusal() error {
	host := s.Reference.Registry
	cause := "refused the credentials in Docker's configuration for " + s.Reference.Repository
	switch {
	case s.unreadable:
		cause = "needs credentials, and Docker's configuration or its credential helper cannot be read"
	case s.credential == auth.EmptyCredential:
		cause = "needs credentials for " + s.Reference.Repository + ", and Docker's configuration has none"
	}
	return fmt.Errorf("the registry %s %s; check the name, then run: docker login %s (or oras login)", host, cause, text.ShellWord(host))
}

// requestLine matches the method and URL in the errors of the library and of net/http. After a redirect, such a URL
// is often signed, and so is a credential itself.
var requestLine = regexp.MustCompile(`[A-Za-z]+ "https?://[^"]*": `)

// printable returns the text of err without URLs, and without the credential, which a registry may have echoed.
func (s *session) printable(err error) string {
	const maxBytes = 400
	message, c := requestLine.ReplaceAllString(err.Error(), ""), s.credential
	basic := base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
	for _, secret := range []string{basic, c.Password, c.RefreshToken, c.AccessToken} {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[credential]")
		}
	}
	return text.Line(text.Cut(message, maxBytes))
}
