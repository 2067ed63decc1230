package mount

import (
	"context"
	"reflect"
	"sync"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A mountedPackage is a running package with its bindings.
type mountedPackage struct {
	key        instanceKey
	owner      project.Owner
	toolsGrant []string
	granted    bool // The package has at least one grant.
	opaque     bool // See instance.Starter.
	connects   bool // The package may keep a connection open, and so send data without asking the host.
	bindings   *binding.Set
	procs      processes
	users      int // The number of generations that have the package. The registry's lock guards it.
}

// An instanceKey is equal for two packages if one running package can serve as both. It includes the source,
// because the grants of a later file are matched to a running package by its source.
type instanceKey struct {
	source   string
	instance manifest.Digest
}

// processes serve the calls of one mounted package.
type processes interface {
	Call(context.Context, instance.Request) error
	Close()
}

// selfConfined is implemented by the processes of an opaque package. Bindings cannot hold them to the file in force,
// and their pin does not fix what they report.
type selfConfined interface {
	// reconfine ends any process that has more authority than the file in force gives it.
	reconfine()
	// changed reports whether a process has described a tool differently from its manifest.
	changed(tool string) bool
	// Dismiss and Outcome are those of [instance.Group].
	Dismiss(client string)
	Outcome() (over bool, _ failure.List)
}

func newMountedPackage(p *composition.Package, owner project.Owner, opaque bool, bindings *binding.Set, procs processes) *mountedPackage {
	return &mountedPackage{
		key: instanceKey{p.Source, p.InstanceID}, owner: owner, opaque: opaque, bindings: bindings, procs: procs, users: 1,
		toolsGrant: p.Grants.Tools, granted: !reflect.ValueOf(p.Grants).IsZero(),
		connects: len(p.Grants.TCP) > 0 || opaque && len(p.Grants.HTTP) > 0,
	}
}

func (m *mountedPackage) restrict(file *composition.File) {
	m.bindings.Restrict(file)
	if s, ok := m.procs.(selfConfined); ok {
		s.reconfine()
	}
}

// A registry holds the packages that any generation still uses. Mounts of different generations must not overlap,
// or both could start the same package.
type registry struct {
	stopping sync.WaitGroup // Counts the generations that are stopping in the background.

	mu      sync.Mutex
	running map[instanceKey]*mountedPackage
	inForce *composition.File // The last file that restrict was given, or nil.
}

// share adds a user to the running package that can serve as p, and returns it. It returns nil if there is none.
// If the package has failed to mount late, share returns the failures instead, and the next mount starts it afresh.
func (r *registry) share(p *composition.Package) (*mountedPackage, failure.List) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.running[instanceKey{p.Source, p.InstanceID}]
	if m == nil {
		return nil, nil
	}
	if _, failures := m.outcome(); failures != nil {
		delete(r.running, m.key)
		return nil, failures
	}
	m.users++
	return m, nil
}

func (r *registry) add(m *mountedPackage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[m.key] = m
	if r.inForce != nil { // The file may have changed while the package was starting.
		m.restrict(r.inForce)
	}
}

// release drops a user of a package, and stops the package if that was the last.
func (r *registry) release(m *mountedPackage) {
	r.mu.Lock()
	m.users--
	last := m.users == 0
	if last && r.running[m.key] == m {
		delete(r.running, m.key)
	}
	r.mu.Unlock()
	if last {
		m.bindings.Close()
		m.procs.Close()
	}
}

// Dismiss stops, in the background, the processes that servers have for a client.
func (e *Environment) Dismiss(client string) {
	e.registry.mu.Lock()
	defer e.registry.mu.Unlock()
	for _, m := range e.registry.running {
		if s, ok := m.procs.(selfConfined); ok {
			s.Dismiss(client)
		}
	}
}

// restrict takes from every running package, at once, whatever authority file no longer gives it.
func (r *registry) restrict(file *composition.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inForce = file
	for _, m := range r.running {
		m.restrict(file)
	}
}
