package manage

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/frockhost/frockhost/internal/text"
)

// defaultID is the id of a server whose names say nothing.
const defaultID = "server"

var (
	nameWord = regexp.MustCompile(`[a-z0-9]+`)
	// commonWords are in the names of so many servers that they tell none apart.
	commonWords = []string{"mcp", "server", "servers", "modelcontextprotocol", "index", "main", "cli", "dist", "build", "bin", "src", "sse", "api", "v1"}
)

// idFrom returns an id that is made of the first of the names that says anything, such as "filesystem" for
// "server-filesystem".
func idFrom(names ...string) string {
	for _, name := range names {
		words := nameWord.FindAllString(strings.ToLower(name), -1)
		words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(commonWords, word) })
		id := strings.Join(words, "-")
		if id != "" && id[0] <= '9' {
			id = "server-" + id
		}
		if id != "" {
			return strings.TrimSuffix(text.Cut(id, 64), "-")
		}
	}
	return defaultID
}

// idFromPackage returns the id of an npm or PyPI package. A name such as @playwright/mcp says it all in its scope.
func idFromPackage(name string) string {
	scope, rest, _ := strings.Cut(name, "/")
	return idFrom(rest, scope)
}

// idFromAddress returns the id of a remote server, which is the name that its domain is registered under.
func idFromAddress(u *url.URL) string {
	domain, _ := publicsuffix.EffectiveTLDPlusOne(strings.ToLower(u.Hostname())) // A name such as localhost has none.
	owner, _, _ := strings.Cut(domain, ".")
	if _, err := netip.ParseAddr(u.Hostname()); err == nil {
		owner = ""
	}
	return idFrom(owner, u.Path, "remote")
}
