package host

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A generation is a plan whose packages are all healthy. It does not change, and it stops when the
// last of its users has released it.
type generation struct {
	plan    *composition.Plan
	site    *site
	members []*member // in the plan's order
	tools   *pipeline.View
	hooks   map[manifest.Event][]*waterfall.Hook
	policy  *policy.Policy
	owners  map[string]*composition.Package // by prefixed tool name
	servers map[string]*server              // likewise, for the tools of MCP servers

	users    atomic.Int64
	replaced atomic.Bool // whether new runs get another generation
	endLease func()      // lets gc have its blobs; may be nil
}

// mount starts the plan's packages side by side, and adds their failures to those found so far. It
// returns a generation only if there are none at all; otherwise it leaves nothing running. The error
// is for a mount that could not be judged, such as a cancelled one.
func (s *site) mount(ctx context.Context, plan *composition.Plan, failures []Failure) (*generation, []Failure, error) {
	gen, failures, err := s.start(ctx, plan, failures, func() error { return nil })
	if err != nil || len(failures) > 0 {
		gen.release()
		return nil, failures, err
	}
	return gen, nil, nil
}

// start is mount, except that it always returns a generation to release. After a failure, that is fit
// only to keep the healthy members running. No package's code runs until cleared has returned nil.
func (s *site) start(ctx context.Context, plan *composition.Plan, failures []Failure, cleared func() error) (*generation, []Failure, error) {
	gen := &generation{plan: plan, site: s, members: make([]*member, len(plan.Packages))}
	gen.users.Store(1)
	errs := make([]error, len(plan.Packages))
	inParallel(len(plan.Packages), func(i int) {
		p := &plan.Packages[i]
		spec := s.spec(p)
		if spec.Cleared = cleared; spec.Server != nil { // which has no step that could wait
			if errs[i] = cleared(); errs[i] != nil {
				return
			}
		}
		if slices.ContainsFunc(failures, func(f Failure) bool { return f.Source == p.Source }) {
			errs[i] = instance.Diagnose(ctx, spec)
			return
		}
		gen.members[i], errs[i] = s.acquire(ctx, p, spec, plan.ID)
	})
	for i, err := range errs {
		if err != nil {
			failures = append(failures, identityOf(&plan.Packages[i]).failures(err)...)
		}
	}

	err := context.Cause(ctx)
	if err == nil && len(failures) == 0 {
		err = gen.register(s.policy.Load())
	}
	return gen, failures, err
}

func (g *generation) register(previous *policy.Policy) (err error) {
	if g.policy, err = policy.New(g.plan.Policy, previous); err != nil {
		return err
	}
	g.hooks = map[manifest.Event][]*waterfall.Hook{}
	g.owners = map[string]*composition.Package{}
	g.servers = map[string]*server{}
	var tools []*pipeline.Tool
	for i, m := range g.members {
		p := &g.plan.Packages[i]
		for _, declared := range p.Manifest.Tools {
			if !p.Registers(declared.Name) {
				continue
			}
			tool, err := g.packageTool(p, declared, m)
			if err != nil {
				return err
			}
			if p.RunsScripts() {
				tool.Script, tool.Reach = true, p.Grants.Tools
			}
			tool.Secrets = secret.GivenBy(p.Grants)
			tools = append(tools, tool)
			g.owners[tool.Name] = p
			if m.server != nil {
				g.servers[tool.Name], tool.Opaque = m.server, true // even with no grant, it has its home
			}
		}
		for _, event := range p.Manifest.Hooks {
			g.hooks[event] = append(g.hooks[event], g.packageHook(p, event, m))
		}
	}
	g.tools, err = pipeline.NewView(tools)
	return err
}

func (g *generation) packageTool(p *composition.Package, t manifest.Tool, m *member) (*pipeline.Tool, error) {
	described := sdk.Tool{
		Name: p.Prefix + t.Name, Description: t.Description,
		InputSchema: t.InputSchema, OutputSchema: t.OutputSchema,
		ReadOnly: t.ReadOnly, Idempotent: t.Idempotent, Admission: (*sdk.Admission)(t.Admission),
	}
	limit := p.Limits.DeadlineOf(t.Name)
	return pipeline.NewTool(described, p.Manifest.ID, p.Limits.SubRequests, func(ctx context.Context, call *wire.ToolCall) (*sdk.Result, error) {
		call.Name = t.Name // a package does not know its prefix
		var reply wire.ToolResult
		err := m.call(ctx, limit, wire.MethodTool, call, &reply)
		if overrun, ok := errors.AsType[*instance.CallError](err); ok && overrun.Answered {
			return stoppedScript(ctx, wire.DecodeResult[sdk.Result](&reply), overrun)
		} else if err != nil {
			return nil, err
		}
		return wire.DecodeResult[sdk.Result](&reply), nil
	})
}

func (g *generation) packageHook(p *composition.Package, event manifest.Event, m *member) *waterfall.Hook {
	return &waterfall.Hook{
		Package: p.Manifest.ID, Block: p.Hooks.OnFailure.Blocks(event), Tools: p.Hooks.Tools, SubRequests: p.Limits.SubRequests,
		Tunnels: len(p.Grants.TCP) > 0, Masker: g.site.vault.For(p.Grants),
		Call: func(ctx context.Context, call *wire.HookCall) (*wire.HookReply, error) {
			if !g.shows(p, call.GetCall()) {
				return &wire.HookReply{Outcome: wire.HookReply_OUTCOME_UNCHANGED}, nil
			}
			var reply wire.HookReply
			return &reply, m.call(ctx, p.Hooks.Deadline, wire.MethodHook, call, &reply)
		},
	}
}

// retain adds a user. The caller must be one already, or hold a lock under which there is one.
func (g *generation) retain() { g.users.Add(1) }

// release drops a user. The last one stops, all at once, the members that no other generation shares.
func (g *generation) release() {
	if g.users.Add(-1) == 0 {
		g.stop()
	}
}

// leave is release without the wait, which falls to [Host.Close].
func (g *generation) leave() {
	if g.users.Add(-1) == 0 {
		g.site.pool.draining.Go(g.stop)
	}
}

func (g *generation) stop() {
	var wg sync.WaitGroup
	for _, m := range g.members {
		if m != nil {
			wg.Go(func() { g.site.pool.release(m) })
		}
	}
	wg.Wait()
	if g.endLease != nil {
		g.endLease()
	}
}
