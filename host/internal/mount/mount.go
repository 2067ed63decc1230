// Package mount turns a composition into running packages.
//
// # The problem
//
// A package is somebody else's code. It may differ from what was reviewed, fail to start, or claim tools that
// it never declared. Locking, verifying, reverting, opening and reloading must all judge it in the same way,
// or a composition that passes in CI could fail when it is served.
//
// # Invariants
//
//   - All of those go through one function, [mounter.mount].
//   - Code is hashed before it starts. Only code that the lock pins is served, except under Options.Dev.
//     Locking runs new code in order to pin it, and verifying examines changed code without config or bindings.
//   - Every package is tried, side by side, so that one attempt reports every failure.
//   - No tool or hook is registered until every package is healthy. The one exception is a slow server, in late.go,
//     and no call reaches that until it is healthy.
//
// # Steps
//
//  1. Resolve, in resolve.go: find the code of each package, from the lock or from its sources, and plan
//     the order of the packages.
//  2. Mount, in this file: give each package its bindings, in bindings.go, and the starter for its kind, in
//     starter.go. A package that is already running unchanged is shared instead, through registry.go.
//  3. Health, in package instance: compare what each process reports with its manifest, and send its config.
//  4. Register the tools and hooks of all the packages as a [Generation], in generation.go.
//
// A host that is to serve the generation wraps these steps in a [Launch], which keeps the history of
// generations and falls back to code that worked before.
package mount

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/composition"
)

// A mounter mounts one composition file, once or several times over. It is for one goroutine at a time.
type mounter struct {
	*Environment
	file *composition.File
	// owners says whose data each package gets, by source. It is set only where there is a project.
	owners map[string]project.Owner
	// hurried lets servers mount late.
	hurried bool
	// installFrom is the lock whose servers are installed as they mount, and not as they are resolved. It may be nil.
	installFrom *composition.Lock
	// withholdSecrets gives every server placeholders, for code that is only examined and is not to be pinned yet.
	withholdSecrets bool
}

// newMounter returns a mounter for the file that is in force now. Later changes to the file do not affect it.
func (e *Environment) newMounter() *mounter { return &mounter{Environment: e, file: e.CurrentFile()} }

// mount starts the plan's packages side by side, and adds their failures to those of the resolve phase. A
// package that has already failed is only examined, so that its author hears of every problem at once. No
// package's code runs until cleared has returned nil.
//
// The caller must always release the generation. If anything has failed, the generation cannot serve, and
// only keeps its healthy packages running. The error is for a mount that could not be judged, such as a
// cancelled one.
func (m *mounter) mount(ctx context.Context, plan *composition.Plan, unresolved failure.List, cleared func() error) (*Generation, failure.List, error) {
	gen := newGeneration(m.Environment, plan)
	failed := make([]failure.List, len(plan.Packages))
	inParallel(len(plan.Packages), func(i int) {
		p := &plan.Packages[i]
		if unresolved.Blames(p.Source) {
			// Examining a remote server would send its secrets to a URL that may not have been reviewed.
			if !p.Manifest.Runtime.IsRemote() {
				failed[i] = instance.Diagnose(ctx, m.specFor(p, m.withoutSecrets().starterFor(p, cleared)))
			}
			return
		}
		m.makeGrantedFolders(p)
		gen.packages[i], failed[i] = m.registry.share(p)
		if gen.packages[i] == nil && failed[i] == nil {
			gen.packages[i], failed[i] = m.start(ctx, p, plan, cleared)
		}
		failed[i] = m.judge(p, m.withSecretsAdvice(p, failed[i]))
	})
	failures := slices.Concat(unresolved, slices.Concat(failed...))
	err := context.Cause(ctx)
	if err == nil && len(failures) == 0 {
		err = gen.register()
	}
	return gen, failures, err
}

// start starts one package with its bindings, and adds it to the registry. The caller must release it there.
func (m *mounter) start(ctx context.Context, p *composition.Package, plan *composition.Plan, cleared func() error) (*mountedPackage, failure.List) {
	starter := m.starterFor(p, cleared)
	spec := m.specFor(p, starter)
	watcher := packageWatcher{m.Environment, p.Manifest.ID, plan.ID}
	spec.Observer, spec.Install = watcher, m.installerFor(p)
	spec.Patience = m.patienceFor(p, plan, spec.Install != nil)
	bindings := binding.NewSet(bindingKinds, m.bindingEnv(p))
	procs, failures := starter.serve(ctx, spec, bindings, watcher)
	if failures != nil {
		bindings.Close()
		return nil, failures
	}
	mounted := newMountedPackage(p, m.ownerOf(p), starter.Opaque(), bindings, procs)
	m.registry.add(mounted)
	return mounted, nil
}

// atOnce lets the code of a trial run without waiting, since a trial takes no lease and is never quarantined.
func atOnce() error { return nil }

// inParallel calls f for each index below n. The bound keeps the packages of a large composition from starving
// each other past their time limits, and still leaves room for some that hang.
func inParallel(n int, f func(i int)) {
	var group errgroup.Group
	group.SetLimit(8 * runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error {
			f(i)
			return nil
		})
	}
	_ = group.Wait() // No task returns an error.
}
