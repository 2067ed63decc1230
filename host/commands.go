package host

import (
	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/commands"
)

// checkCommands fails each package with a command that could not start on this machine.
func (s *site) checkCommands(plan *composition.Plan) (failures []Failure) {
	for i := range plan.Packages {
		p := &plan.Packages[i]
		err := commands.Check(&binding.Env{
			Package: *p, File: s.file, StateDir: s.stateDir, Private: s.opts.SecretFiles, Vault: &s.vault, Sandbox: s.opts.Sandbox.mode(),
		})
		if err != nil {
			failures = append(failures, identityOf(p).failures(err)...)
		}
	}
	return failures
}
