package sdk

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/bridge"
	"github.com/frockhost/frockhost/internal/wire"
)

func init() {
	bridge.Set(bridge.SDK[Plugin, Result]{
		Handler:      func(p *Plugin, log *slog.Logger) wire.Handler { return newServer(p, log).handle },
		EncodeResult: encodeResult, DecodeResult: decodeResult, Invoke: invoke,
		Logger: func() *slog.Logger { return hostLogger(os.Stderr) },
	})
}

// A server answers one host on behalf of a plugin.
type server struct {
	plugin *Plugin
	log    *slog.Logger
	start  atomic.Pointer[wire.Start]
}

func newServer(p *Plugin, log *slog.Logger) *server {
	return &server{plugin: p, log: log}
}

func (s *server) handle(ctx context.Context, req *wire.Request) (proto.Message, error) {
	switch req.Method {
	case wire.MethodDescribe:
		return s.describe()
	case wire.MethodStart:
		return &wire.Empty{}, s.begin(ctx, req)
	case wire.MethodTool:
		return s.callTool(ctx, req)
	case wire.MethodHook:
		return s.callHook(ctx, req)
	}
	return nil, req.Unknown()
}

func (s *server) describe() (*wire.Description, error) {
	p := s.plugin
	report, err := marshal(struct {
		ID      string   `json:"id"`
		Version string   `json:"version"`
		Tools   []*tool  `json:"tools,omitempty"`
		Hooks   []string `json:"hooks,omitempty"`
	}{p.id, p.version, p.tools, slices.Sorted(maps.Keys(p.hooks))})
	if err != nil {
		return nil, fmt.Errorf("a tool's schema is not JSON: %w", err)
	}
	return &wire.Description{Report: report}, nil
}

func (s *server) begin(ctx context.Context, req *wire.Request) error {
	var start wire.Start
	if err := req.Decode(&start); err != nil {
		return err
	}
	s.start.Store(&start)
	if s.plugin.start == nil {
		return nil
	}
	return s.enter(ctx, req, nil, s.plugin.start)
}

func (s *server) callTool(ctx context.Context, req *wire.Request) (*wire.ToolResult, error) {
	var call wire.ToolCall
	if err := req.Decode(&call); err != nil {
		return nil, err
	}
	t := s.plugin.tool(call.GetName())
	if t == nil {
		return nil, fmt.Errorf("plugin %s has no tool %q", s.plugin.id, call.GetName())
	}
	var res *Result
	err := s.enter(ctx, req, call.GetOrigin(), func(ctx context.Context) (err error) {
		res, err = t.run(withTimeLeft(ctx, call.GetTimeLeftNanos()), call.GetArguments())
		return err
	})
	if err != nil {
		res = resultOf(err)
	}
	return encodeResult(res), nil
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
	err = s.enter(ctx, req, call.GetOrigin(), func(ctx context.Context) (err error) {
		reply, err = hook(ctx, &call)
		return err
	})
	return reply, err
}

// enter runs the author's code. A panic's stack goes to the log, and only its value to the caller.
func (s *server) enter(ctx context.Context, req *wire.Request, origin *wire.Origin, f func(context.Context) error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
			s.log.Error(err.Error(), "stack", string(debug.Stack()))
		}
	}()
	return f(context.WithValue(ctx, scopeKey{}, &scope{
		call: ctx, conn: req.Conn, log: s.log, config: s.start.Load().GetConfig(), origin: origin,
	}))
}
