package mount

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A quarantine keeps hosts from running bad code again and again. It must not outlive a cause that lay outside the
// code, so only lasting failures count toward it. A failure is temporary, and is tried again instead, if:
//
//   - the package's code could not be found, as when it is not installed or not pinned;
//   - a secret or a command that the package is granted is missing;
//   - the machine could not have started any package;
//   - the package is an MCP server. Any of those may exit, hang or list other tools because something that it
//     needs is down, and the host cannot tell that from bad code.

// judge marks the failures of a package's start as temporary if their cause may lie outside its code.
func (m *mounter) judge(p *composition.Package, failures failure.List) failure.List {
	missing := func(name string) bool { return secret.Peek(m.file.Secrets()[name]) == "" }
	if failures != nil && (isServer(p) || failures.BlamesMachine() || slices.ContainsFunc(secret.GivenBy(p.Grants), missing)) {
		return failures.MarkTemporary()
	}
	return failures
}

func isServer(p *composition.Package) bool { return p.Manifest.Runtime.Kind == manifest.RuntimeMCP }

// barredBy returns the stored failures for which a plan may not be tried. Release 0.1.0 counted temporary failures
// too, and those bar nothing.
func barredBy(record state.Record, plan *composition.Plan, unresolved failure.List) failure.List {
	if record.Status != state.Quarantined {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(record.Faults), func(f failure.Failure) bool {
		return unresolved.Blames(f.Source) && !unresolved.Lasting().Blames(f.Source) ||
			slices.ContainsFunc(plan.Packages, func(p composition.Package) bool { return p.Source == f.Source && isServer(&p) })
	})
}

// A Setback is what went wrong when a host last tried the generation that a composition and its lock ask for.
type Setback struct {
	GenerationID string
	// Quarantined reports that hosts have stopped trying.
	Quarantined bool
	// Failures have no diagnostics. They are empty if the generation mounted, or has not been tried.
	Failures []failure.Failure
}

var errNotStored = errors.New("the code is not in the state folder")

// LastSetback looks a trial's composition up in the history that folder holds. It builds and runs nothing.
func (e *Environment) LastSetback(ctx context.Context, folder *state.Folder) (Setback, error) {
	m := e.newMounter()
	pins := loadLock(m.file)
	plan, _, unresolved := m.resolve(ctx, func(ctx context.Context, member composition.Member) resolution {
		pin, _ := pins.lock.Find(member.Source)
		if member.Builtin == "" && !m.packer.Blobs.Has(pin.Artifact(runtime.GOOS+"/"+runtime.GOARCH)) {
			return resolution{err: errNotStored}
		}
		return m.fromLock(pins)(ctx, member)
	})
	record, err := folder.RecordOf(ctx, plan.ID)
	return Setback{string(plan.ID), len(barredBy(record, plan, unresolved)) > 0, record.Faults}, err
}
