// Package guest is a plugin's side of the protocol. It routes the host's requests to the plugin's tools
// and hooks, and carries the plugin's requests back to the host.
//
// Package sdk is the public, typed layer over this package. Code in this module that needs more than a
// plugin's author does, such as serving a plugin in memory, converts an *sdk.Plugin to a [*Plugin].
package guest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Plugin is a set of tools and hooks. Its fields are unexported because sdk.Plugin shares them.
type Plugin struct {
	id, version  string
	descriptions []any // descriptions holds an sdk.Tool for each tool. This package only encodes them as JSON.
	tools        map[string]Tool
	previews     map[string]Tool
	hooks        map[string]Hook
	start        func(context.Context) error
	cores        int
}

// A Tool runs one call, given its arguments as JSON. A failure is reported in the result.
type Tool func(ctx context.Context, arguments []byte) *wire.ToolResult

// A Hook handles one event.
type Hook func(context.Context, *wire.HookCall) (*wire.HookReply, error)

// New returns a plugin with no tools or hooks.
func New(id, version string) *Plugin {
	return &Plugin{id: id, version: version, tools: map[string]Tool{}, previews: map[string]Tool{}, hooks: map[string]Hook{}, cores: 1}
}

// AddTool adds a tool, which the host is told of as description. It panics if the name is taken.
func (p *Plugin) AddTool(name string, description any, tool Tool) {
	if p.tools[name] != nil {
		panic(fmt.Sprintf("sdk: tool %q is added twice", name))
	}
	p.tools[name] = tool
	p.descriptions = append(p.descriptions, description)
}

// AddHook sets the hook for an event. It panics if the event has one.
func (p *Plugin) AddHook(event string, hook Hook) {
	if p.hooks[event] != nil {
		panic(fmt.Sprintf("sdk: the %s hook is already set", event))
	}
	p.hooks[event] = hook
}

// OnStart sets the function that runs before any tool or hook. It panics if one is set.
func (p *Plugin) OnStart(f func(context.Context) error) {
	if p.start != nil {
		panic("sdk: OnStart is already set")
	}
	p.start = f
}

// SetCores sets how many cores [Plugin.Serve] lets the process use.
func (p *Plugin) SetCores(n int) { p.cores = n }

// Serve answers the host that started this process, until the host closes the connection.
func (p *Plugin) Serve() {
	runtime.GOMAXPROCS(p.cores)
	wire.Serve(p.Handler(NewLogger(os.Stderr)))
}

// Handler returns the handler for one host's requests. The plugin's tools and hooks log to log.
func (p *Plugin) Handler(log *slog.Logger) wire.Handler {
	return (&server{plugin: p, log: log}).handle
}

// Report returns the JSON in which the plugin describes itself. The host compares it with the manifest.
func (p *Plugin) Report() ([]byte, error) {
	report, err := text.JSON(struct {
		ID      string   `json:"id"`
		Version string   `json:"version"`
		Tools   []any    `json:"tools,omitempty"`
		Hooks   []string `json:"hooks,omitempty"`
	}{p.id, p.version, p.descriptions, slices.Sorted(maps.Keys(p.hooks))})
	if err != nil {
		return nil, fmt.Errorf("a tool's schema is not JSON: %w", err)
	}
	return report, nil
}

// A server answers one host on behalf of a plugin.
type server struct {
	plugin  *Plugin
	log     *slog.Logger
	started atomic.Pointer[wire.Start]
}

func (s *server) handle(ctx context.Context, req *wire.Request) (proto.Message, error) {
	switch req.Method {
	case wire.MethodDescribe:
		report, err := s.plugin.Report()
		return &wire.Description{Report: report}, err
	case wire.MethodStart:
		return &wire.Empty{}, s.start(ctx, req)
	case wire.MethodTool:
		return s.callTool(ctx, req, s.plugin.tools)
	case wire.MethodPreview:
		return s.callTool(ctx, req, s.plugin.previews)
	case wire.MethodHook:
		return s.callHook(ctx, req)
	}
	return nil, req.Unknown()
}

func (s *server) start(ctx context.Context, req *wire.Request) error {
	var start wire.Start
	if err := req.Decode(&start); err != nil {
		return err
	}
	s.started.Store(&start)
	if s.plugin.start == nil {
		return nil
	}
	return s.enter(ctx, &Scope{conn: req.Conn}, s.plugin.start)
}

func (s *server) callTool(ctx context.Context, req *wire.Request, tools map[string]Tool) (res *wire.ToolResult, err error) {
	var call wire.ToolCall
	if err := req.Decode(&call); err != nil {
		return nil, err
	}
	tool := tools[call.GetName()]
	if tool == nil {
		return nil, fmt.Errorf("plugin %s has no tool %q", s.plugin.id, call.GetName())
	}
	scope := &Scope{conn: req.Conn, Origin: call.GetOrigin()}
	if left := time.Duration(call.GetTimeLeftNanos()); left != 0 {
		scope.Deadline = time.Now().Add(left)
	}
	panicked := s.enter(ctx, scope, func(ctx context.Context) error {
		res = tool(ctx, call.GetArguments())
		return nil
	})
	if panicked != nil {
		res = &wire.ToolResult{Content: []byte(panicked.Error()), IsError: true, ErrorKind: "recoverable"}
	}
	return res, nil
}

func (s *server) callHook(ctx context.Context, req *wire.Request) (reply *wire.HookReply, err error) {
	var call wire.HookCall
	if err := req.Decode(&call); err != nil {
		return nil, err
	}
	hook := s.plugin.hooks[call.GetEvent()]
	if hook == nil {
		return nil, fmt.Errorf("plugin %s has no %s hook", s.plugin.id, call.GetEvent())
	}
	err = s.enter(ctx, &Scope{conn: req.Conn, Origin: call.GetOrigin()}, func(ctx context.Context) (err error) {
		reply, err = hook(ctx, &call)
		return err
	})
	return reply, err
}

// enter runs the plugin author's function f with scope in its context. If f panics, enter returns the
// panic's value as an error, and writes the stack only to the log.
func (s *server) enter(ctx context.Context, scope *Scope, f func(context.Context) error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
			s.log.Error(err.Error(), "stack", string(debug.Stack()))
		}
	}()
	scope.call, scope.Log, scope.Config = ctx, s.log, s.started.Load().GetConfig()
	return f(context.WithValue(ctx, scopeKey{}, scope))
}
