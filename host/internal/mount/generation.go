package mount

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Generation is a composition whose packages are all running and healthy.
//
// The problem: the composition may change while runs are under way. A run needs tools that stay the same, since
// the model has been told of them. The operator needs a revoked grant to end at once.
//
// The invariants:
//
//   - A generation never gains a tool, a hook or a grant, and a run stays on the generation that it began on.
//   - A generation may do no more than the file in force allows. current.go holds each of its calls and hooks
//     to that file, and the registry does the same for its bindings.
//   - Generations share a package that is the same in both, so a reload restarts only what has changed.
//   - A generation stops when its last user lets it go. The host is one user, and each run is another.
//
// The steps of a reload: [Environment.Enforce] puts the new file in force. [Environment.Launch] mounts the new
// generation beside the old. The host gives the new one to new runs, ends the runs that lack one of its
// safeguards, and calls [Generation.Retire] on the old one.
type Generation struct {
	env      *Environment
	plan     *composition.Plan
	packages []*mountedPackage // In the plan's order. The entry of a package that has failed is nil.
	leftOut  []string          // The names of the composition's packages that the plan lacks, because they could not start.

	tools      *pipeline.View
	served     map[string]*packageTool // The same tools, by their prefixed names.
	hasServers bool
	hooks      map[manifest.Event][]*waterfall.Hook
	policy     *policy.Policy

	users    atomic.Int64
	replaced atomic.Bool // New runs get another generation.
	endLease func()      // Lets gc remove the generation's blobs. It is nil if there is no lease.
}

// newGeneration returns a generation that has no packages yet, and the caller as its one user.
func newGeneration(e *Environment, plan *composition.Plan) *Generation {
	g := &Generation{env: e, plan: plan, packages: make([]*mountedPackage, len(plan.Packages))}
	g.users.Store(1)
	return g
}

// register lists the tools and hooks of the generation's packages, and compiles its policy.
func (g *Generation) register() (err error) {
	g.policy, err = policy.New(g.plan.Policy, g.env.currentPolicy())
	if err != nil {
		return err
	}
	g.hooks, g.served = map[manifest.Event][]*waterfall.Hook{}, map[string]*packageTool{}
	var tools []*pipeline.Tool
	for i, mounted := range g.packages {
		p := &g.plan.Packages[i]
		g.hasServers = g.hasServers || mounted.opaque
		for _, executor := range toolsOf(p, mounted) {
			tool, err := executor.describe()
			if err != nil {
				return err
			}
			tool.About = p.Manifest.Description
			tools, g.served[tool.Name] = append(tools, tool), executor
		}
		for _, event := range p.Manifest.Hooks {
			g.hooks[event] = append(g.hooks[event], &waterfall.Hook{
				Package: p.Manifest.ID, Handler: packageHook{g, p, mounted}, Block: p.Hooks.OnFailure.Blocks(event), Tools: p.Hooks.Tools,
				SubRequests: p.Limits.SubRequests, Tunnels: len(p.Grants.TCP) > 0, Masker: g.env.Vault.For(p.Grants),
			})
		}
	}
	g.tools, err = pipeline.NewView(tools)
	return err
}

// ID returns the digest of the generation's settings and code.
func (g *Generation) ID() manifest.Digest { return g.plan.ID }

// Environment returns the environment that the generation was mounted in.
func (g *Generation) Environment() *Environment { return g.env }

// Tools returns the tools of all the generation's packages, less those that their servers have changed.
func (g *Generation) Tools() *pipeline.View { return g.WithoutChangedTools(g.tools) }

// PipelineConfig returns what the pipeline of a run on this generation needs, except for an approver.
func (g *Generation) PipelineConfig() pipeline.Config {
	e := g.env
	return pipeline.Config{
		Hooks: g.hooks, LeftOut: g.leftOut, Policy: g, Failures: g, Effects: &e.Effects, Vault: &e.Vault, Logger: e.Logger, Trace: e.Trace,
	}
}

// HookFailed logs and stores the failure of one of the generation's hooks.
func (g *Generation) HookFailed(turn waterfall.Turn) {
	g.env.Logger.Warn("a hook failed", "package", turn.Package, "event", turn.Event, "error", turn.Message)
	g.env.State.AddFailure(state.StoredFailure{PackageID: turn.Package, GenerationID: string(g.ID()), Event: turn.Event, Message: turn.Message})
	if trace := g.env.Trace.HookFailed; trace != nil {
		trace(turn.Package, turn.Event)
	}
}

// isSafeguard reports whether a package has a hook whose failure blocks the call or the step.
func isSafeguard(p *composition.Package) bool { return p.Hooks.OnFailure.BlocksAny(p.Manifest.Hooks) }

// HasSafeguardsOf reports whether g has every safeguard of next, with the same code and settings.
func (g *Generation) HasSafeguardsOf(next *Generation) bool { return g.hasSafeguardsIn(next.plan) }

func (g *Generation) hasSafeguardsIn(plan *composition.Plan) bool {
	for i := range plan.Packages {
		want := &plan.Packages[i]
		if isSafeguard(want) && !slices.ContainsFunc(g.plan.Packages, func(p composition.Package) bool {
			return p.Source == want.Source && p.InstanceID == want.InstanceID && reflect.DeepEqual(p.Hooks, want.Hooks)
		}) {
			return false
		}
	}
	return true
}

// Retain adds a user. The caller must make sure that the generation still has another user.
func (g *Generation) Retain() { g.users.Add(1) }

// Release drops a user. If that was the last one, it stops the generation and waits until it has stopped.
func (g *Generation) Release() {
	if g.users.Add(-1) == 0 {
		g.stop()
	}
}

// Leave is like Release, but leaves the waiting to [Environment.Close].
func (g *Generation) Leave() {
	if g.users.Add(-1) == 0 {
		g.env.registry.stopping.Go(g.stop)
	}
}

// Retire is Leave for the host, when new runs are to get next instead. next may be nil, or g itself.
func (g *Generation) Retire(next *Generation) {
	g.replaced.Store(g != next)
	g.Leave()
}

// stop stops, side by side, the packages that no other generation shares.
func (g *Generation) stop() {
	var wg sync.WaitGroup
	for _, m := range g.packages {
		if m != nil {
			wg.Go(func() { g.env.registry.release(m) })
		}
	}
	wg.Wait()
	if g.endLease != nil {
		g.endLease()
	}
}
