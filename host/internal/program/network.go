package program

import (
	"context"
	"fmt"
	"net"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/proxy"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
)

const maxLogged = 512

// rules leaves out a grant that a tunnel would widen. A plan refuses those, but the grants in force
// follow the file even when its plan fails.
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

// serveProxy serves l, which is nil without an http grant, until stop is called.
func (s *Spec) serveProxy(l net.Listener, rules []egress.Rule) (stop func()) {
	if l == nil {
		return func() {}
	}
	loggable := func(untrusted string) string {
		return text.Cut(s.Vault.For(s.Package.Grants).Mask(untrusted), maxLogged)
	}
	return proxy.Serve(l, proxy.Config{
		Rules: rules, Network: egress.System(), ReadOnly: s.ReadOnly,
		Log: func(ctx context.Context, use proxy.Use) error {
			return s.Log(ctx, journal.BindingUsed{
				Package: s.Package.Manifest.ID, Operation: journal.OperationProxy,
				Target: loggable(use.Target), Effect: use.Effect, Refused: loggable(use.Refused),
			})
		},
	}).Close
}
