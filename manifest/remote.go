package manifest

import (
	"net/url"
	"slices"
	"strings"
)

// IsRemote reports whether the package is an MCP server that runs elsewhere, and so has no code to pin.
func (r Runtime) IsRemote() bool { return r.Kind == RuntimeMCP && r.URL != "" }

// validateURL checks the runtime of a remote server. Its faults never repeat the URL, which may hold a password.
func (r Runtime) validateURL() *fault {
	const at = "/runtime/url"
	u, err := url.Parse(r.URL)
	switch {
	case r.Kind != RuntimeMCP:
		return faultf(at, `runtime.url is for the kind "mcp"; the kind %q has an entry`, r.Kind)
	case r.Command != nil || r.Entry != "":
		return faultf(at, "a server has either a url or a command, and no entry")
	case strings.Contains(r.URL, "${"), err == nil && u.User != nil:
		return faultf(at, "runtime.url cannot hold a secret, a user or a password; put them in the headers of the package's http grant")
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "":
		return faultf(at, `runtime.url must start with https:// or http:// and a host, such as "https://mcp.example.com/mcp"`)
	case strings.ContainsFunc(r.URL, func(c rune) bool { return c <= ' ' || c > '~' || c == '#' || c == '*' && strings.Contains(u.Host, "*") }):
		return faultf(at, "runtime.url must be in ASCII, with no spaces, wildcard or fragment; percent-encode the rest")
	}
	return nil
}

// validateRemote checks that a remote server asks for the permission that it is reached through, and for none that
// only a program on this machine could use.
func (m *Manifest) validateRemote() *fault {
	if !m.Runtime.IsRemote() {
		return nil
	}
	for i, p := range m.Permissions {
		if !slices.Contains([]Permission{PermHTTP, PermElicitation, PermSampling, PermRoots}, p) {
			return faultf(element("/permissions", i), "a remote server cannot use the permission %q, since it does not run on this machine", p)
		}
	}
	if !slices.Contains(m.Permissions, PermHTTP) {
		return faultf("/runtime/url", `a remote server is reached through its http grant; add "http" to permissions`)
	}
	return nil
}
