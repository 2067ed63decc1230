package mount

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/mcpclient"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// A server is the starter of a wrapped MCP server. Each process is a confined program, which package mcpclient makes
// look like a plugin. It is safe for concurrent use.
type server struct {
	env     *Environment
	owner   project.Owner
	cleared func() error
	grants  grantSource
	secrets program.SecretMode

	// serve sets the remaining fields. Until then each process has a temporary home, and changes go unreported.
	home    *program.Home
	watcher *packageWatcher
	// changedTools holds the names of the tools that any process has described differently from the manifest. Such
	// a tool stays withdrawn from all the processes, even if it changes back.
	changedTools sync.Map
}

// A grantSource gives the grants and the file that a process must start under.
type grantSource interface {
	InForce() (composition.Package, *composition.File)
}

// fixedGrants are those of a server that is only being examined.
type fixedGrants struct {
	pkg  composition.Package
	file *composition.File
}

func (g fixedGrants) InForce() (composition.Package, *composition.File) { return g.pkg, g.file }

// Opaque reports true, since a server opens its granted files and connections by itself.
func (*server) Opaque() bool { return true }

// Start checks the server's files against their pin, starts the server, and connects to it.
func (s *server) Start(ctx context.Context, spec *instance.Spec, callers *instance.Callers) (instance.Process, failure.List) {
	prog, err := s.program(spec, callers)
	if err == nil {
		err = program.Check(prog)
	}
	if err != nil {
		return nil, spec.Subject().FailedWith(failure.Resolve, err)
	}
	ctx, cancel := instance.WithPhaseTimeout(ctx)
	defer cancel()
	proc, err := mcpclient.Start(ctx, prog, s.clientConfig(spec, callers))
	if err != nil {
		return nil, withUnrunScripts(spec.Package.Dir, spec.Subject().FailedWith(failure.Mount, err))
	}
	return proc, nil
}

// program says how to run the server for callers, under the grants that are in force now.
func (s *server) program(spec *instance.Spec, callers *instance.Callers) (program.Spec, error) {
	if err := s.cleared(); err != nil {
		return program.Spec{}, err
	}
	e := s.env
	p, file := s.grants.InForce()
	root, err := tree.Materialize(e.packer.Blobs, filepath.Join(e.StateDir, tree.Folder), p.Artifact)
	if err != nil {
		return program.Spec{}, explainBlob(p.Artifact, err)
	}
	homePath, err := s.homeFor(callers.Isolation)
	if err != nil {
		return program.Spec{}, fmt.Errorf("copy the server's home for a worktree: %w", err)
	}
	return program.Spec{
		Package: p, File: file, StateDir: e.StateDir, Private: e.SecretFiles, Vault: &e.Vault,
		Sandbox: e.Sandbox, Isolation: callers.Isolation, CPU: p.Limits.CPU, Logger: spec.Logger,
		Argv: tree.Argv(p.Manifest.Runtime.Command, root), Args: p.Args, Read: []string{root}, Tree: root,
		Home: homePath, Secrets: s.secrets, Refusals: e.refusals,
		Log: connectionLog{callers, spec.Logger}.record, InFlight: func() int { return len(callers.InFlight()) },
	}, nil
}

// homeFor returns the path of the server's home for callers with an isolation, or "" for a temporary home. A
// sub-agent's worktree has a copy of the home, just as it has a copy of the repository.
func (s *server) homeFor(isolation caller.Isolation) (string, error) {
	switch {
	case s.home == nil:
		return "", nil
	case isolation.Tree == nil:
		return s.home.Path, nil
	}
	own := program.ServerHome(isolation.Tree.Scratch(), s.home.Owner)
	return own.Path, program.CopyHome(s.home.Path, own.Path)
}

// Recheck accepts any report, and withdraws the tools that differ. A server may fetch its descriptions from
// anywhere, so a difference does not mean that its code has changed.
func (s *server) Recheck(spec *instance.Spec, report *manifest.Report) failure.List {
	s.review(spec, report.Tools)
	return nil
}

// review withdraws each declared tool that listed describes differently. A tool that the manifest does not declare
// was never registered, so it needs nothing. Nor does one that listed lacks: a server may list a tool only to some
// clients, so its calls fail in that process alone.
func (s *server) review(spec *instance.Spec, listed []manifest.Tool) {
	pinned, byName := spec.Package.Manifest, map[string][]manifest.Tool{}
	for _, t := range listed {
		byName[t.Name] = append(byName[t.Name], t)
	}
	for _, declared := range pinned.Tools {
		if byName[declared.Name] == nil {
			continue
		}
		mismatches := spec.Compare(pinned.WithOnly(declared), &manifest.Report{ID: pinned.ID, Version: pinned.Version, Tools: byName[declared.Name]})
		if len(mismatches) == 0 {
			continue
		}
		_, known := s.changedTools.LoadOrStore(declared.Name, true)
		if !known && s.watcher != nil {
			message := fmt.Sprintf("tool %s changed after mounting, and is withdrawn", declared.Name)
			s.watcher.toolWithdrawn(spec.Subject().Failed(failure.Health, message, append(mismatches[0].Diagnostics, spec.Remedy())...).Masked(spec.Mask))
		}
	}
}

func (s *server) changed(tool string) bool {
	_, ok := s.changedTools.Load(tool)
	return ok
}

// A connectionLog records the network connections of one of a server's processes.
type connectionLog struct {
	callers *instance.Callers
	logger  hclog.Logger
}

// record logs a connection under every call in flight, since a connection does not say which call it is for. With no
// call in flight, the connection goes to the host's own log.
func (l connectionLog) record(ctx context.Context, use journal.BindingUsed) error {
	calls := l.callers.InFlight()
	for _, call := range calls {
		use.CallID = call.ID
		if use.Effect {
			call.AddEffect(use.Operation + " " + use.Target)
		}
		call.Run.Log(use)
	}
	for _, call := range calls {
		if err := call.Depart(ctx); err != nil {
			return err
		}
	}
	switch {
	case len(calls) > 0:
	case use.Refused != "":
		l.logger.Warn("a connection was refused", "target", use.Target, "reason", use.Refused)
	default:
		l.logger.Info("a connection was made outside a call", "target", use.Target)
	}
	return nil
}
