package egress

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/frockhost/frockhost/internal/composition"
)

var (
	// connectionHeaders are the headers that only the host sets. Accept-Encoding is among them so that a reply
	// comes in an encoding in which secrets can be masked.
	connectionHeaders = []string{
		"Accept-Encoding", "Connection", "Content-Length", "Expect", "Host", "Keep-Alive", "Proxy-Authorization",
		"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	}
	// overrides are the headers that make many servers act on another method or host than the one that was
	// checked.
	overrides = []string{"X-Forwarded-Host", "X-Http-Method", "X-Http-Method-Override", "X-Method-Override"}
	// partial are the headers that ask for part of a reply, and so could fetch an echoed secret in pieces too
	// short to mask. Dropping them is safe, since a server may always ignore them.
	partial = []string{"If-Range", "Range"}
)

// SecretsOf returns the names of the secrets in a grant's headers.
func SecretsOf(g composition.HTTPGrant) (names []string) {
	for _, template := range g.Headers {
		composition.ExpandSecrets(template, func(name string) string {
			names = append(names, name)
			return ""
		})
	}
	return names
}

// Header returns the headers to send: those that the package asked for and may set, and the grant's own, which
// take precedence. The error is a [ForbiddenError], or says why a secret cannot be used.
func (r *Route) Header(asked http.Header, secret func(name string) (string, error)) (http.Header, error) {
	h := http.Header{}
	for name, values := range asked {
		if !httpguts.ValidHeaderFieldName(name) || slices.ContainsFunc(values, invalidValue) {
			return nil, refuse("the header %.64q has a character that HTTP does not allow", name)
		}
		read := asRead(name)
		if slices.Contains(overrides, read) {
			return nil, refuse("the header %s could lead beyond the grant; if it is needed, set it in the grant's headers", name)
		}
		_, granted := r.Grant.Headers[read]
		if !granted && !slices.Contains(connectionHeaders, read) && (!r.secret || !slices.Contains(partial, read)) {
			h[name] = values
		}
	}
	for name, template := range r.Grant.Headers {
		value, err := expand(template, secret)
		if err != nil {
			return nil, err
		}
		h.Set(name, value)
	}
	return h, nil
}

// asRead returns a header's name in the form in which it is checked. Gateways such as CGI read an underscore in a
// name as a hyphen.
func asRead(name string) string { return http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-")) }

func invalidValue(s string) bool { return !httpguts.ValidHeaderFieldValue(s) }

// expand replaces each ${secret:NAME} in a header's template. It reads the secret each time, so a rotated value
// takes effect.
func expand(template string, secret func(name string) (string, error)) (string, error) {
	var failed error
	expanded := composition.ExpandSecrets(template, func(name string) string {
		value, err := secret(name)
		if invalidValue(value) {
			err = fmt.Errorf("secret %q holds a line break or control character, which a header cannot", name)
		}
		failed = cmp.Or(failed, err)
		return value
	})
	return expanded, failed
}
