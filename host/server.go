package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// A server is the processes of a mounted MCP server. The kernel holds each to the grants that it
// started with, so the one way to take authority from it is to end it.
type server struct {
	*instance.Group
	spec *instance.Server
	home *serverHome // nil in a trial that has no state

	measure  func() confinement
	confined confinement // what its processes run under; guarded by the pool's lock
}

// A confinement is what a file decides of a server's sandbox.
type confinement struct {
	grants    string
	protected []protect.Path
}

var errReconfined = errors.New("the server was stopped, because the composition changed what it may reach")

// server says how to start an MCP server. inForce is asked at every start. With no home, each
// process has a temporary one.
func (s *site) server(inForce func() (composition.Package, *composition.File), home *serverHome) *instance.Server {
	return &instance.Server{Program: func(isolation binding.Isolation) (program.Spec, error) {
		p, file := inForce()
		root, err := tree.Materialize(s.packer.Blobs, filepath.Join(s.stateDir, tree.Folder), p.Artifact)
		if err != nil {
			return program.Spec{}, explainBlob(p.Artifact, err)
		}
		homePath, err := home.under(isolation)
		if err != nil {
			return program.Spec{}, fmt.Errorf("copy the server's home for a worktree: %w", err)
		}
		return program.Spec{
			Package: p, File: file, StateDir: s.stateDir, Private: s.opts.SecretFiles, Vault: &s.vault,
			Sandbox: s.opts.Sandbox.mode(), Isolation: isolation, CPU: p.Limits.CPU, Logger: s.log.Named(p.Manifest.ID),
			Argv: tree.Argv(p.Manifest.Runtime.Command, root), Args: p.Args, Read: []string{root},
			Home: homePath, NoSecrets: s.authority.Load() == nil,
		}, nil
	}}
}

// startServer mounts spec's package under the grants that bindings have in force.
func (s *site) startServer(ctx context.Context, spec *instance.Spec, bindings *binding.Set, generation manifest.Digest) (_ *server, err error) {
	home, err := s.enterServerHome(ctx, &spec.Package)
	if err != nil {
		return nil, fmt.Errorf("prepare the server's home: %w", err)
	}
	spec.Server = s.server(bindings.InForce, home)
	spec.Server.OnWithdrawal = func(err *instance.MountError) {
		failures := identityOf(&spec.Package).failures(err)
		s.storeMountFailures(generation, failures)
		for _, f := range failures {
			s.warn(Warning{Package: f.Package, Message: f.Message, Diagnostics: f.Diagnostics})
			s.notices.publish(Notice{Kind: NoticeChanged, Package: f.Package, Text: fmt.Sprintf("In package %s, %s.", f.Package, f.Message)})
		}
	}
	srv := &server{spec: spec.Server, home: home, measure: func() confinement { return s.confinementOf(bindings.InForce()) }}
	srv.confined = srv.measure()
	if srv.Group, err = instance.StartGroup(ctx, spec); err != nil {
		home.leave()
		return nil, err
	}
	return srv, nil
}

// Close stops the server's processes, and then lets gc have its home.
func (s *server) Close() {
	s.Group.Close()
	s.home.leave()
}

// reconfine ends the server's processes if its grants have changed or another path is protected.
func (s *server) reconfine() {
	had, now := s.confined, s.measure()
	s.confined = now
	if now.grants != had.grants || slices.ContainsFunc(now.protected, had.lacks) {
		s.Evict(errReconfined)
	}
}

// lacks reports whether p is open to a process that runs under c.
func (c confinement) lacks(p protect.Path) bool {
	// Every name on the way to a protected path is closed already.
	_, err := os.Readlink(p.Path)
	link := err == nil && !p.Hidden
	return !slices.ContainsFunc(c.protected, func(old protect.Path) bool {
		return encloses(old.Path, p.Path) && (old.Hidden || !p.Hidden) || link && encloses(p.Path, old.Path)
	})
}

func (s *site) confinementOf(p composition.Package, file *composition.File) confinement {
	// As text, in which an empty list and none are the same.
	c := confinement{grants: fmt.Sprint(p.Grants)}
	for _, path := range fsgrant.Protected(file, s.stateDir, s.opts.SecretFiles...) {
		overlaps := func(g composition.WorkspaceGrant) bool {
			root := hostfs.RealPath(g.Path)
			return g.Write && (encloses(root, path.Path) || encloses(path.Path, root))
		}
		// A hidden path may be among the system's files, which need no grant.
		if path.Hidden || slices.ContainsFunc(p.Grants.Workspace, overlaps) {
			c.protected = append(c.protected, path)
		}
	}
	return c
}

func encloses(dir, path string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(path+separator, strings.TrimSuffix(dir, separator)+separator)
}
