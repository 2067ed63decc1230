package program

import (
	"context"
	"fmt"
	"net"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
)

const maxLogged = 512

// rules returns the proxy's rules for the package's http grants. It leaves out a grant with a restriction that the
// proxy cannot enforce inside a CONNECT tunnel, such as a list of methods. A composition with such a grant cannot
// be applied, but an edit that adds the restriction still narrows the running package's grants.
func (s *Spec) rules() (rules []egress.Rule, err error) {
	for _, g := range s.Package.Grants.HTTP {
		if !g.Tunnels() {
			continue
		}
		rule, err := egress.NewRule(g.Host, g.Addresses)
		if err != nil {
			return nil, s.problem(fmt.Sprintf("the http grant for %s: %v", g.Host, err))
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// serveProxy serves the program's proxy on l until stop is called. l is nil if the package has no http grant.
func (s *Spec) serveProxy(l net.Listener, rules []egress.Rule) (stop func()) {
	if l == nil {
		return func() {}
	}
	loggable := func(untrusted string) string {
		return text.Cut(s.Vault.For(s.Package.Grants).Mask(untrusted), maxLogged)
	}
	return egress.ServeProxy(l, egress.ProxyConfig{
		Rules: rules, Network: egress.System(), ReadOnly: s.ReadOnly,
		Log: func(ctx context.Context, use egress.Use) error {
			return s.Log(ctx, journal.BindingUsed{
				Package: s.Package.Manifest.ID, Operation: journal.OperationProxy,
				Target: loggable(use.Target), Effect: use.Effect, Refused: loggable(use.Refused),
			})
		},
	}).Close
}
