package mount

import (
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/mcpclient"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// clientConfig says how to speak to the server for callers, under the grants that are in force now.
func (s *server) clientConfig(spec *instance.Spec, callers *instance.Callers) mcpclient.Config {
	p, _ := s.grants.InForce()
	config := mcpclient.Config{Manifest: spec.Package.Manifest, Reviewer: reviewer{s, spec}, Audience: callers, Grants: p.Grants}
	if bindings, ok := s.grants.(*binding.Set); ok {
		config.Bindings = bindings.Handle
	}
	for _, root := range fsgrant.Roots(p.Grants.Workspace, nil, false, callers.Isolation.Tree) {
		config.Roots = append(config.Roots, hostfs.RealPath(root.Path))
	}
	return config
}

// A reviewer is the [mcpclient.Reviewer] of a server's processes.
type reviewer struct {
	server *server
	spec   *instance.Spec
}

func (r reviewer) Relisted(listed []manifest.Tool) { r.server.review(r.spec, listed) }

func (r reviewer) Withdrawn(tool string) string {
	if r.server.changed(tool) {
		return reasonChanged
	}
	return ""
}
