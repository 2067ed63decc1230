package host

import (
	"context"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A generation is a plan whose packages are all healthy. It does not change.
type generation struct {
	plan      *composition.Plan
	instances []*instance.Instance // in the plan's order
	tools     *pipeline.Toolset
	hooks     map[manifest.Event][]*waterfall.Hook
	policy    *policy.Policy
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
	gen := &generation{plan: plan, instances: make([]*instance.Instance, len(plan.Packages))}
	errs := make([]error, len(plan.Packages))
	inParallel(len(plan.Packages), func(i int) {
		p := &plan.Packages[i]
		spec := s.spec(p)
		if slices.ContainsFunc(failures, func(f Failure) bool { return f.Source == p.Source }) {
			errs[i] = instance.Diagnose(ctx, spec)
			return
		}
		spec.OnRestartFailure = func(err *instance.MountError) {
			s.storeMountFailures(plan.ID, identityOf(p).failures(err))
		}
		gen.instances[i], errs[i] = instance.Start(ctx, spec)
	})
	for i, err := range errs {
		if err != nil {
			failures = append(failures, identityOf(&plan.Packages[i]).failures(err)...)
		}
	}

	err := context.Cause(ctx)
	if err == nil && len(failures) == 0 {
		if err = gen.register(); err == nil {
			return gen, nil, nil
		}
	}
	gen.close()
	return nil, failures, err
}

func (g *generation) register() (err error) {
	if g.policy, err = policy.New(g.plan.Policy); err != nil {
		return err
	}
	g.hooks = map[manifest.Event][]*waterfall.Hook{}
	var tools []*pipeline.Tool
	for i, in := range g.instances {
		p := &g.plan.Packages[i]
		for _, declared := range p.Manifest.Tools {
			tool, err := packageTool(p, declared, in)
			if err != nil {
				return err
			}
			tools = append(tools, tool)
		}
		for _, event := range p.Manifest.Hooks {
			g.hooks[event] = append(g.hooks[event], packageHook(p, in))
		}
	}
	g.tools, err = new(pipeline.Toolset).With(tools...)
	return err
}

func packageTool(p *composition.Package, t manifest.Tool, in *instance.Instance) (*pipeline.Tool, error) {
	described := sdk.Tool{
		Name: p.Prefix + t.Name, Description: t.Description,
		InputSchema: t.InputSchema, OutputSchema: t.OutputSchema,
		ReadOnly: t.ReadOnly, Idempotent: t.Idempotent, Admission: (*sdk.Admission)(t.Admission),
	}
	limit := p.Limits.DeadlineOf(t.Name)
	return pipeline.NewTool(described, p.Manifest.ID, func(ctx context.Context, call *wire.ToolCall) (*sdk.Result, error) {
		call.Name = t.Name // a package does not know its prefix
		var reply wire.ToolResult
		if err := in.Call(ctx, limit, wire.MethodTool, call, &reply); err != nil {
			return nil, err
		}
		return pipeline.ResultOf(&reply), nil
	})
}

func packageHook(p *composition.Package, in *instance.Instance) *waterfall.Hook {
	return &waterfall.Hook{
		Package: p.Manifest.ID, Block: p.Hooks.OnFailure == manifest.Block, Tools: p.Hooks.Tools,
		Call: func(ctx context.Context, call *wire.HookCall) (*wire.HookReply, error) {
			var reply wire.HookReply
			return &reply, in.Call(ctx, p.Hooks.Deadline, wire.MethodHook, call, &reply)
		},
	}
}

// close stops all packages at once, so that the wait is that of the slowest.
func (g *generation) close() {
	var wg sync.WaitGroup
	for _, in := range g.instances {
		if in != nil {
			wg.Go(in.Close)
		}
	}
	wg.Wait()
}
