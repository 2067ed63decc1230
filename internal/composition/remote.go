package composition

import (
	"fmt"
	"net/url"
	"strings"
)

// checkRemote refuses the settings that only a server on this machine could use.
func (p *planner) checkRemote(pkg *Package) {
	if pkg.Args != nil || pkg.Grants.Env != nil {
		p.fail(pkg, "has args or is granted env, which a remote server never sees",
			fmt.Sprintf("Remove them from the package at %s; give a token through the headers of its http grant.", pkg.Position))
	}
}

// HostOf returns the host of an http or https URL as a grant names it, which is without the scheme's usual port.
func HostOf(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return strings.ToLower(strings.TrimSuffix(u.Host, usual))
}
