package pipeline

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A scope is the reach of one running tool or hook. It says what the package's bindings may do, and as a
// [binding.Run] it brings the package's own tool calls back into the pipeline.
type scope struct {
	owner *Call
	call  binding.Call
	hook  *waterfall.Hook // Nil in the scope of a tool.
	depth int             // The number of calls above the owner.
}

// enter returns the context in which hook runs for c, or in which c's tool runs if hook is nil.
func (c *Call) enter(ctx context.Context, hook *waterfall.Hook) (context.Context, *scope) {
	s := &scope{owner: c, hook: hook}
	s.call = binding.Call{Caller: c.req.Caller, ID: c.req.ID, Budget: c.budget, Run: s, Model: c.pipeline.Model}
	if c.budget == nil { // In an event of the agent's, each hook has a budget of its own.
		s.call.Budget = &binding.Budget{Limit: hook.SubRequests}
	}
	if hook == nil {
		s.call.ReadOnly = c.tool.ReadOnly || c.req.Caller.Isolation.ReadOnly
	} else {
		// A hook may have effects even during a read-only call, as an audit hook must. No logged intent of
		// the tool covers those effects, so each one waits for its own entry to reach the disk.
		s.call.Commit = func() error { return c.pipeline.Journal.Sync(ctx) }
	}
	if c.from != nil {
		s.call.Outer, s.depth = &c.from.call, c.from.depth+1
	}
	c.mode.adjustScope(s)
	return binding.WithCall(ctx, &s.call), s
}

// ViewOf returns the tools of whoever made the call that ctx was given to. It returns nil outside a call.
func ViewOf(ctx context.Context) *View {
	if s := scopeOf(ctx); s != nil {
		return s.owner.req.View
	}
	return nil
}

// scopeOf returns the scope of the tool or hook that ctx was given to. It returns nil outside a call.
func scopeOf(ctx context.Context) (s *scope) {
	if c := binding.CallOf(ctx); c != nil {
		s, _ = c.Run.(*scope)
	}
	return s
}

func (s *scope) Log(data journal.Data) {
	if used, ok := data.(journal.BindingUsed); ok {
		s.noteEffect(used)
	}
	s.owner.pipeline.Journal.Append(data)
}

func (s *scope) Flush(ctx context.Context) error { return s.owner.pipeline.Journal.Flush(ctx) }

func (s *scope) Tools(patterns []string) []sdk.Tool {
	var tools []sdk.Tool
	for _, t := range s.owner.req.View.Matching(patterns).Tools() {
		tools = append(tools, t.Tool)
	}
	return tools
}

func (s *scope) ToolsKey(patterns []string) string { return s.owner.req.View.Matching(patterns).key }

func (s *scope) CallTool(ctx context.Context, by string, patterns []string, name string, arguments []byte) *sdk.Result {
	nested := &Call{pipeline: s.owner.pipeline, req: s.request(patterns, name, arguments), mode: s.owner.mode.below(s), from: s, by: by}
	return nested.run(ctx)
}

// request returns the request for a call that is made from s, under a tools grant of patterns.
func (s *scope) request(patterns []string, name string, arguments []byte) Request {
	req := Request{Call: sdk.Call{Name: name, Arguments: arguments}, Caller: s.owner.req.Caller, View: s.owner.req.View.Matching(patterns)}
	req.Caller.Nested = true
	return req
}
