package host

import (
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/commands"
	"github.com/frockhost/frockhost/host/internal/binding/http"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/binding/workspace"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/composition"
)

var bindingKinds = []binding.Kind{
	workspace.Kind, http.Kind(egress.System()), binding.TCP(egress.System()), binding.Secrets,
	binding.Store, binding.Tools, binding.Model, binding.Notify, schedule.Kind, binding.Session, commands.Kind, binding.Mask,
}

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

// bind returns the bindings that p is granted.
func (s *site) bind(p *composition.Package) *binding.Set {
	id := p.Manifest.ID
	env := binding.Env{
		Package: *p, File: s.file, StateDir: s.stateDir, Private: s.opts.SecretFiles, Vault: &s.vault, Logger: s.log.Named(id),
		Sandbox: s.opts.Sandbox.mode(), Owner: s.ownerOf(p),
		Notify: func(message string) { s.notices.publish(Notice{Kind: NoticeMessage, Package: id, Text: message}) },
	}
	if s.state != nil {
		env.Store, env.Homes = s.state.db, s.state.dir
	}
	return binding.NewSet(bindingKinds, env)
}
