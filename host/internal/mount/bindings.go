package mount

import (
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/commands"
	"github.com/frockhost/frockhost/host/internal/binding/http"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/binding/workspace"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
)

// bindingKinds lists every binding that a package can be granted.
var bindingKinds = []binding.Kind{
	workspace.Kind, http.Kind(egress.System()), binding.TCP(egress.System()), binding.Secrets,
	binding.Store, binding.Tools, binding.Model, binding.Notify, schedule.Kind, binding.Session, commands.Kind, binding.Mask,
	binding.Progress, binding.Client,
}

// bindingEnv returns what a package's bindings are made from.
func (m *mounter) bindingEnv(p *composition.Package) binding.Env {
	id, notices := p.Manifest.ID, &m.Notices
	env := binding.Env{
		Package: *p, File: m.file, StateDir: m.StateDir, Private: m.SecretFiles, Vault: &m.Vault, Logger: m.Logger.Named(id),
		Sandbox: m.Sandbox, Owner: m.ownerOf(p), Refusals: m.refusals,
		Notify: func(message string) { notices.Publish(Notice{Kind: NoticeMessage, Package: id, Text: message}) },
	}
	if m.State != nil {
		env.Store, env.Homes = m.State.Store, m.State.Dir
	}
	return env
}

// checkCommands returns a failure for each package that is granted a command which could not start on this machine.
func (m *mounter) checkCommands(plan *composition.Plan) (failures failure.List) {
	for i := range plan.Packages {
		p := &plan.Packages[i]
		if len(p.Grants.Commands) > 0 {
			m.makeGrantedFolders(p)
		}
		if err := commands.Check(new(m.bindingEnv(p))); err != nil {
			failures = append(failures, failure.SubjectOf(p).FailedWith(failure.Resolve, err)...)
		}
	}
	return failures
}
