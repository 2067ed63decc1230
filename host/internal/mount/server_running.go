package mount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// A runningServer is the processes of a mounted MCP server. The kernel holds each process to the grants that it
// started with, so the only way to take authority from a process is to end it.
type runningServer struct {
	*instance.Group
	*server
	leaveHome func()      // Lets gc remove the server's home again.
	confined  confinement // What the processes run under. The registry's lock guards it.
}

// serve mounts the server with its lasting home, if there is state, under the grants that bindings have in force.
func (s *server) serve(ctx context.Context, spec *instance.Spec, bindings *binding.Set, watcher packageWatcher) (processes, failure.List) {
	if err := s.cleared(); err != nil {
		return nil, spec.Subject().FailedWith(failure.Resolve, err)
	}
	s.grants, s.watcher = bindings, &watcher
	running := &runningServer{server: s, leaveHome: func() {}, confined: s.confinement()}
	if s.env.State != nil && !spec.Package.Manifest.Runtime.IsRemote() {
		h := program.ServerHome(s.env.State.Dir, s.owner.Key())
		leave, err := h.Enter(ctx)
		if err != nil {
			return nil, spec.Subject().FailedWith(failure.Resolve, fmt.Errorf("prepare the server's home: %w", err))
		}
		s.home, running.leaveHome = &h, leave
	}
	group, failures := instance.StartGroup(ctx, spec)
	if failures != nil {
		running.leaveHome()
		return nil, failures
	}
	running.Group = group
	return running, nil
}

// Close stops the server's processes, and then lets gc have its home.
func (s *runningServer) Close() {
	s.Group.Close()
	s.leaveHome()
}

var errReconfined = errors.New("the server was stopped, because the composition changed what it may reach")

// reconfine ends the server's processes if its grants have changed, or if a path that is open to them is now protected.
func (s *runningServer) reconfine() {
	had, now := s.confined, s.confinement()
	s.confined = now
	if now.grants != had.grants || slices.ContainsFunc(now.protected, had.leavesOpen) {
		s.Evict(errReconfined)
	}
}

// A confinement is the part of a server's sandbox that the composition file decides.
type confinement struct {
	grants    string // The grants as text, in which an empty list and a nil one look the same.
	protected []protect.Path
}

// confinement returns the confinement that a process would get if it started now.
func (s *server) confinement() confinement {
	p, file := s.grants.InForce()
	c := confinement{grants: fmt.Sprint(p.Grants)}
	if p.Manifest.Runtime.IsRemote() {
		return c
	}
	for _, path := range fsgrant.Protected(file, s.env.StateDir, s.env.SecretFiles...) {
		overlaps := func(g composition.WorkspaceGrant) bool {
			root := hostfs.RealPath(g.Path)
			return g.Write && (hostfs.Within(path.Path, root) || hostfs.Within(root, path.Path))
		}
		// A hidden path matters even outside every grant, since it may be among the system's files.
		if path.Hidden || slices.ContainsFunc(p.Grants.Workspace, overlaps) {
			c.protected = append(c.protected, path)
		}
	}
	return c
}

// leavesOpen reports whether a process that runs under c can reach p in a way that p now forbids.
func (c confinement) leavesOpen(p protect.Path) bool {
	// A link on the way to a path that was already protected could not be replaced before either.
	_, err := os.Readlink(p.Path)
	link := err == nil && !p.Hidden
	return !slices.ContainsFunc(c.protected, func(old protect.Path) bool {
		return hostfs.Within(p.Path, old.Path) && (old.Hidden || !p.Hidden) || link && hostfs.Within(old.Path, p.Path)
	})
}
