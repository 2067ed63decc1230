package mount

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
)

// A server has its secrets from the moment at which it starts, and many exit without them. So what it gets depends
// on why it is started:
//
//   - To be served, it needs the real ones.
//   - To be locked or verified, it gets those that are at hand and placeholders for the rest, since CI has none.
//   - To be examined, when no lock pins its code or is about to, it gets placeholders.

func (m *mounter) secretMode() program.SecretMode {
	switch {
	case m.withholdSecrets:
		return program.Placeholders
	case m.current.Load() == nil:
		return program.SecretsIfAtHand
	}
	return program.RealSecrets
}

// withoutSecrets returns a copy of m that gives servers placeholders.
func (m *mounter) withoutSecrets() *mounter {
	without := *m
	without.withholdSecrets = true
	return &without
}

// secretsOf sorts the secrets of a server on this machine by whether they can be read now. Any other package has none.
func (m *mounter) secretsOf(p *composition.Package) (atHand, missing []string) {
	if !isServer(p) || p.Manifest.Runtime.IsRemote() {
		return nil, nil
	}
	for _, name := range p.Grants.SecretNames() {
		if secret.Peek(m.file.Secrets()[name]) == "" {
			missing = append(missing, name)
		} else {
			atHand = append(atHand, name)
		}
	}
	return atHand, missing
}

// withSecretsAdvice adds to the failures of a server's trial how its secrets may explain them.
func (m *mounter) withSecretsAdvice(p *composition.Package, failures failure.List) failure.List {
	if len(failures) == 0 || failures[0].Phase == failure.Resolve || m.secretMode() == program.RealSecrets {
		return failures
	}
	atHand, missing := m.secretsOf(p)
	failures = slices.Clone(failures)
	last := &failures[len(failures)-1]
	for _, name := range missing {
		_, why := secret.Load(m.file.Secrets()[name])
		last.Diagnostics = append(last.Diagnostics, fmt.Sprintf("It got a placeholder for the secret %s, and may need the real one: %v.", name, why))
	}
	switch {
	case len(atHand) == 0:
	case m.withholdSecrets:
		last.Diagnostics = append(last.Diagnostics, "It is not pinned, so it got placeholders for its secrets: "+strings.Join(atHand, ", "))
	case last.Phase == failure.Health:
		last.Diagnostics = append(last.Diagnostics, "If its tools depend on its secrets, run: frockhost wrap --with-secrets "+text.ShellWord(p.Source))
	}
	return failures
}
