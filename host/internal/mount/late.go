package mount

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
)

// A server can take many seconds to start, or to be found hanging, and a host that is opening has nothing to serve
// meanwhile. So a host that may leave packages out waits only briefly for a server, which then mounts late:
//
//   - The server's tools are registered from its pinned manifest. Calls to them wait for its health check.
//   - Its code does not count as having worked until it has mounted.
//   - Its outcome is signalled on Environment.LateMounts, and the next launch deals with a failure as with any other.
//
// A reload waits for every package, since the old generation serves meanwhile.
//
// On a fresh clone, installing a server takes longer than a client waits. So under Options.InstallLate such a
// server is resolved to its pin alone, and the install is the first step of its mount. Later launches share that mount.

const patience = 2 * time.Second

// patienceFor returns how long the mount of plan waits for p, or 0 if it waits for the outcome. It always waits for the
// package with the tool that Options.Needs names, for one that another depends on, and for the only one if it is installed.
func (m *mounter) patienceFor(p *composition.Package, plan *composition.Plan, uninstalled bool) time.Duration {
	dependsOnIt := func(other composition.Package) bool { return other.Manifest.Dependencies[p.Manifest.ID] != "" }
	alone := len(plan.Packages) == 1 && !uninstalled
	if !m.hurried || !isServer(p) || alone || offers(p, m.Needs) || slices.ContainsFunc(plan.Packages, dependsOnIt) {
		return 0
	}
	return patience
}

// installerFor returns the step that installs a server and stores its files if they match the pin. It returns nil if
// resolving p has left nothing to do.
func (m *mounter) installerFor(p *composition.Package) func(context.Context) error {
	pin, pinned := m.installFrom.Find(p.Source)
	if !pinned || !isServer(p) || p.Artifact == "" || p.Artifact != pin.Artifact(runtime.GOOS+"/"+runtime.GOARCH) || m.packer.Blobs.Has(p.Artifact) {
		return nil
	}
	return func(ctx context.Context) error {
		_, err := m.packer.FromLock(ctx, p.Member, pin)
		return err
	}
}

// offers reports whether a package registers a tool under this name.
func offers(p *composition.Package, tool string) bool {
	return slices.ContainsFunc(toolsOf(p, nil), func(t *packageTool) bool { return t.name == tool })
}

// outcome reports whether the package's mount is over and, if it has failed late, why.
func (m *mountedPackage) outcome() (over bool, _ failure.List) {
	if s, ok := m.procs.(selfConfined); ok {
		return s.Outcome()
	}
	return true, nil
}

// failedLate reports whether one of the generation's servers has turned out not to mount.
func (g *Generation) failedLate() bool {
	return slices.ContainsFunc(g.packages, func(m *mountedPackage) bool {
		_, failures := m.outcome()
		return failures != nil
	})
}

// unproven returns the sources of the generation's servers that have not passed their health check.
func (g *Generation) unproven() (sources []string) {
	for _, m := range g.packages {
		if over, failures := m.outcome(); !over || failures != nil {
			sources = append(sources, m.key.source)
		}
	}
	return sources
}
