package host

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/bridge"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A generation is a plan whose packages are all healthy. It does not change, and it stops when the
// last of its users has released it.
type generation struct {
	plan    *composition.Plan
	pool    *pool
	members []*member // in the plan's order
	tools   *pipeline.View
	hooks   map[manifest.Event][]*waterfall.Hook
	policy  *policy.Policy
	users   atomic.Int64
}

// mountLocked mounts what the lock names, or the sources under Options.Dev, and stores any failures.
func (s *site) mountLocked(ctx context.Context) (*generation, error) {
	find := s.fromSource
	if !s.opts.Dev {
		find = s.fromLock(s.loadPins())
	}
	plan, _, failures := s.resolve(ctx, find)
	gen, failures, err := s.mount(ctx, plan, failures)
	if err != nil {
		return nil, err
	}
	if len(failures) > 0 {
		s.storeMountFailures(plan.ID, failures)
		return nil, &MountError{Failures: failures}
	}
	return gen, nil
}

// mount starts the plan's packages side by side, and adds their failures to those found so far. It
// returns a generation only if there are none at all; otherwise it leaves nothing running. The error
// is for a mount that could not be judged, such as a cancelled one.
func (s *site) mount(ctx context.Context, plan *composition.Plan, failures []Failure) (*generation, []Failure, error) {
	gen := &generation{plan: plan, pool: &s.pool, members: make([]*member, len(plan.Packages))}
	gen.users.Store(1)
	errs := make([]error, len(plan.Packages))
	inParallel(len(plan.Packages), func(i int) {
		p := &plan.Packages[i]
		if slices.ContainsFunc(failures, func(f Failure) bool { return f.Source == p.Source }) {
			errs[i] = instance.Diagnose(ctx, s.spec(p))
			return
		}
		gen.members[i], errs[i] = s.acquire(ctx, p, plan.ID)
	})
	for i, err := range errs {
		if err != nil {
			failures = append(failures, identityOf(&plan.Packages[i]).failures(err)...)
		}
	}

	err := context.Cause(ctx)
	if err == nil && len(failures) == 0 {
		if err = gen.register(s.policy.Load()); err == nil {
			return gen, nil, nil
		}
	}
	gen.release()
	return nil, failures, err
}

func (g *generation) register(previous *policy.Policy) (err error) {
	if g.policy, err = policy.New(g.plan.Policy, previous); err != nil {
		return err
	}
	g.hooks = map[manifest.Event][]*waterfall.Hook{}
	var tools []*pipeline.Tool
	for i, m := range g.members {
		p := &g.plan.Packages[i]
		for _, declared := range p.Manifest.Tools {
			tool, err := packageTool(p, declared, m)
			if err != nil {
				return err
			}
			tools = append(tools, tool)
		}
		for _, event := range p.Manifest.Hooks {
			g.hooks[event] = append(g.hooks[event], packageHook(p, m))
		}
	}
	g.tools, err = pipeline.NewView(tools)
	return err
}

var decodeResult = bridge.Get[sdk.Plugin, sdk.Result]().DecodeResult

func packageTool(p *composition.Package, t manifest.Tool, m *member) (*pipeline.Tool, error) {
	described := sdk.Tool{
		Name: p.Prefix + t.Name, Description: t.Description,
		InputSchema: t.InputSchema, OutputSchema: t.OutputSchema,
		ReadOnly: t.ReadOnly, Idempotent: t.Idempotent, Admission: (*sdk.Admission)(t.Admission),
	}
	limit := p.Limits.DeadlineOf(t.Name)
	return pipeline.NewTool(described, p.Manifest.ID, p.Limits.SubRequests, func(ctx context.Context, call *wire.ToolCall) (*sdk.Result, error) {
		call.Name = t.Name // a package does not know its prefix
		var reply wire.ToolResult
		if err := m.call(ctx, limit, wire.MethodTool, call, &reply); err != nil {
			return nil, err
		}
		return decodeResult(&reply), nil
	})
}

func packageHook(p *composition.Package, m *member) *waterfall.Hook {
	return &waterfall.Hook{
		Package: p.Manifest.ID, Block: p.Hooks.OnFailure == manifest.Block, Tools: p.Hooks.Tools,
		Call: func(ctx context.Context, call *wire.HookCall) (*wire.HookReply, error) {
			var reply wire.HookReply
			return &reply, m.call(ctx, p.Hooks.Deadline, wire.MethodHook, call, &reply)
		},
	}
}

// retain adds a user. The caller must be one already, or hold a lock under which there is one.
func (g *generation) retain() { g.users.Add(1) }

// release drops a user. The last one stops, all at once, the members that no other generation shares.
func (g *generation) release() {
	if g.users.Add(-1) > 0 {
		return
	}
	var wg sync.WaitGroup
	for _, m := range g.members {
		if m != nil {
			wg.Go(func() { g.pool.release(m) })
		}
	}
	wg.Wait()
}
