package pipeline

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A scope is the reach of one running tool or hook: what its bindings may do, and how its own tool
// calls get back into the pipeline.
type scope struct {
	owner *call
	call  binding.Call
	hook  *waterfall.Hook // nil for a tool
	depth int
}

// enter returns the context in which c's tool, or one of its hooks, runs.
func (c *call) enter(ctx context.Context, hook *waterfall.Hook) (context.Context, *scope) {
	s := &scope{owner: c, hook: hook}
	s.call.ID, s.call.Budget, s.call.Run, s.call.Model = c.ID, c.budget, s, c.Model
	if c.budget == nil { // the event is about no call, so no hook can spend another's share
		s.call.Budget = &binding.Budget{Limit: hook.SubRequests}
	}
	// A hook acts on its own authority, so an audit hook can store what a read-only call did.
	s.call.ReadOnly = hook == nil && (c.tool.ReadOnly || c.Isolation.ReadOnly) || c.Origin.GetSpeculative()
	if hook == nil {
		s.call.Trace = c.trace()
	}
	s.call.Isolation = c.Isolation
	if hook != nil { // no intent of a tool's covers it
		s.call.Commit = func() error { return c.Journal.Sync(ctx) }
	}
	if c.from != nil {
		s.call.Outer, s.depth = &c.from.call, c.from.depth+1
	}
	return binding.WithCall(ctx, &s.call), s
}

func (c *call) occasion(event manifest.Event) waterfall.Occasion {
	if len(c.Hooks[event]) == 0 {
		return waterfall.Occasion{}
	}
	on := waterfall.Occasion{
		Origin: c.Origin, Call: c.sent,
		Enter: func(ctx context.Context, h *waterfall.Hook) context.Context {
			ctx, _ = c.enter(ctx, h)
			return ctx
		},
		Observe: func(step waterfall.Step) { c.logHook(step) },
	}
	if c.from != nil {
		on.Skip = c.from.hook
	}
	return on
}

func (s *scope) Log(data journal.Data) {
	if used, ok := data.(journal.BindingUsed); ok {
		s.noteEffect(used)
	}
	s.owner.Journal.Append(data)
}

func (s *scope) Flush(ctx context.Context) error { return s.owner.Journal.Flush(ctx) }

func (s *scope) Session() string { return s.owner.Origin.GetSession() }

func (s *scope) Tools(patterns []string) []sdk.Tool {
	var tools []sdk.Tool
	for _, t := range s.owner.View.Matching(patterns).Tools() {
		tools = append(tools, t.Tool)
	}
	return tools
}

func (s *scope) ToolsKey(patterns []string) string { return s.owner.View.Matching(patterns).key }

func (s *scope) CallTool(ctx context.Context, by string, patterns []string, name string, arguments []byte) *sdk.Result {
	nested := &call{Pipeline: s.owner.Pipeline, from: s, by: by, Request: Request{
		Call: sdk.Call{Name: name, Arguments: arguments}, Origin: s.owner.nestedOrigin(), View: s.owner.View.Matching(patterns),
	}}
	return nested.run(ctx)
}

// nestedOrigin returns the origin of a call that c's tool or one of its hooks makes.
func (c *call) nestedOrigin() *wire.Origin {
	origin := proto.CloneOf(c.Origin)
	origin.Nested = true
	return origin
}
