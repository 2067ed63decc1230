package composition

import (
	"net"
	"net/netip"
	"net/textproto"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var (
	hostPattern = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

	httpMethods = []string{"DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"}

	// framingHeaders describe the connection and not the request, so the HTTP client sets them and a grant may
	// not.
	framingHeaders = []string{"Connection", "Content-Length", "Host", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}
)

func decodeHTTPGrant(v value) HTTPGrant {
	g := HTTPGrant{Methods: []string{"GET", "HEAD"}}
	v.fields(fields{
		"host": func(v value) { g.Host = decodeHTTPHost(v) },
		"methods": func(v value) {
			g.NamesMethods = true
			g.Methods = sorted(listOf(v, decodeMethod))
			if v.kind != scalarNode && v.kind != mappingNode && g.Methods == nil {
				v.errorf("the list is empty; name some methods, or leave the field out for GET and HEAD")
			}
		},
		"headers":   func(v value) { g.Headers = decodeHeaders(v) },
		"addresses": func(v value) { g.Addresses = listOf(v, decodeAddressRange) },
		"caFile":    func(v value) { g.CAFile = v.path() },
	}, "host")
	anyHost := g.Host == "*" || strings.HasPrefix(g.Host, "*:")
	switch {
	case anyHost && g.Headers != nil:
		v.errorf("a grant for * takes no headers, since any host would get them; put them in a grant that names their host")
	case anyHost && g.Addresses != nil:
		v.errorf("a grant for * takes no addresses, since it covers only public ones; give a private host a grant of its own")
	}
	return g
}

// decodeHTTPHost does not repeat a URL in its error message, because a URL may hold a password.
func decodeHTTPHost(v value) string {
	s, ok := v.str()
	s = strings.ToLower(s)
	switch {
	case !ok:
	case strings.ContainsAny(s, "/@"):
		v.errorf("write the host alone, with no scheme, user or path, as in api.example.com")
	case !validHTTPHost(s):
		v.errorf("%s is not a host, *.host or *, with or without a :port", quote(s))
	}
	return s
}

func validHTTPHost(s string) bool {
	if host, port, err := net.SplitHostPort(s); err == nil {
		if !validPort(port) {
			return false
		}
		s = host
	} else if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		return isAddress(s[1 : len(s)-1])
	}
	return s == "*" || isAddress(s) || hostPattern.MatchString(strings.TrimPrefix(s, "*."))
}

func isAddress(s string) bool {
	addr, err := netip.ParseAddr(s)
	return err == nil && addr.Zone() == ""
}

func validPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil && s[0] != '0'
}

func decodeTCPGrant(v value) string {
	s, ok := v.str()
	s = strings.ToLower(s)
	host, port, err := net.SplitHostPort(s)
	switch {
	case !ok:
	case strings.ContainsAny(s, "/@"):
		v.errorf("write HOST:PORT alone, with no scheme, user or path, as in db.example.com:5432")
	case err != nil || !validPort(port) || !isAddress(host) && !hostPattern.MatchString(host):
		v.errorf("%s is not HOST:PORT, as in db.example.com:5432", quote(s))
	}
	return s
}

// IsHTTPMethod reports whether an http grant can name the method, which is in upper case.
func IsHTTPMethod(method string) bool { return slices.Contains(httpMethods, method) }

func decodeMethod(v value) string {
	upper := *v.node
	upper.text = strings.ToUpper(v.text)
	return v.at(&upper).oneOf(httpMethods...)
}

func decodeAddressRange(v value) netip.Prefix {
	s, ok := v.str()
	if addr, err := netip.ParseAddr(s); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	prefix, err := netip.ParsePrefix(s)
	if ok && err != nil {
		v.errorf("%s is not an address or a range such as 10.0.0.0/8", quote(s))
	}
	return prefix.Masked()
}

// decodeHeaders never repeats a header's value in an error message, because the value may hold a token.
func decodeHeaders(v value) map[string]string {
	var headers map[string]string
	v.each(func(key, item value) {
		name := textproto.CanonicalMIMEHeaderKey(key.text)
		switch _, repeated := headers[name]; {
		case !httpguts.ValidHeaderFieldName(name):
			key.errorf("%s is not a valid header name", quote(name))
		case slices.Contains(framingHeaders, name):
			key.errorf("the header %s cannot be set: it belongs to the connection", name)
		case repeated:
			key.errorf("the header %s is set twice; case does not matter in its name", quote(name))
		}
		content, _ := item.str()
		content = strings.Trim(content, " \t\n")
		if !httpguts.ValidHeaderFieldValue(content) {
			item.errorf("a header's value cannot hold a line break or control character")
		}
		item.useSecretsIn(content)
		if headers == nil {
			headers = make(map[string]string)
		}
		headers[name] = content
	})
	return headers
}
