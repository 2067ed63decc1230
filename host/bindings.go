package host

import (
	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/tools"
)

var bindingKinds = []binding.Kind{tools.Kind}

// bind returns the bindings that p is granted.
func (s *site) bind(p *composition.Package) *binding.Set {
	id := p.Manifest.ID
	env := binding.Env{
		Package: *p, File: s.file, StateDir: s.stateDir, Vault: &s.vault, Logger: s.log.Named(id),
		Notify: func(message string) { s.notices.publish(Notice{Kind: NoticeMessage, Package: id, Text: message}) },
	}
	if s.state != nil {
		env.Store = s.state.db
	}
	return binding.NewSet(bindingKinds, env)
}
