// Package sdktest runs a plugin inside a Go test. It speaks the real protocol over memory, so values
// are encoded as they are for a host, but it starts no process and checks no schema or manifest:
// `frockhost verify` does that.
package sdktest

import (
	"encoding/json"
	"log/slog"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// Options configure a [Host].
type Options struct {
	// Config is encoded as JSON and given to the plugin as its `config`.
	Config any
	// Bindings are what the plugin is granted. Any other binding is unavailable.
	Bindings []Binding
}

// A Host is a fake host with one plugin running in it. Its methods end the test if the protocol itself fails.
type Host struct {
	t      testing.TB
	conn   *wire.Conn
	origin *wire.Origin
}

// New starts p in a fake host that lasts until the test ends. It fails the test if p does not start. opts may be
// nil.
func New(t testing.TB, p *sdk.Plugin, opts *Options) *Host {
	t.Helper()
	h, err := Start(t, p, opts)
	if err != nil {
		t.Fatalf("start the plugin: %v", err)
	}
	return h
}

// Start is like [New] but returns the error of the plugin's OnStart.
func Start(t testing.TB, p *sdk.Plugin, opts *Options) (*Host, error) {
	t.Helper()
	if opts == nil {
		opts = &Options{}
	}
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug}))
	conn, _ := wire.Pipe(serveBindings(opts.Bindings), (*guest.Plugin)(p).Handler(log))
	t.Cleanup(func() { conn.Close(nil) })
	h := &Host{t: t, conn: conn, origin: &wire.Origin{Session: "sdktest", Run: "sdktest"}}
	if err := conn.Call(t.Context(), wire.MethodStart, &wire.Start{Config: h.encode(opts.Config)}, &wire.Empty{}); err != nil {
		return nil, err
	}
	return h, nil
}

// Call calls a tool. args is encoded as JSON, unless it is a string, which is taken to be JSON already.
func (h *Host) Call(name string, args any) *sdk.Result {
	h.t.Helper()
	var reply wire.ToolResult
	if err := h.conn.Call(h.t.Context(), wire.MethodTool, h.toolCall(name, args), &reply); err != nil {
		h.t.Fatalf("call %s: %v", name, err)
	}
	return wire.DecodeResult[sdk.Result](&reply)
}

// PreExecute shows the plugin's hook a call, and returns the event as the hook left it or the
// hook's failure. args is as for [Host.Call].
func (h *Host) PreExecute(name string, args any) (*sdk.PreExecute, error) {
	h.t.Helper()
	call := h.toolCall(name, args)
	ev, err := runHook(h, "tools/pre-execute", call, &sdk.PreExecute{})
	if err != nil {
		return nil, err
	}
	ev.Call = sdk.Call{ID: call.GetId(), Name: name, Arguments: call.GetArguments()}
	return ev, nil
}

// PostExecute shows the plugin's hook a call's result, and returns the result as the hook left it or
// the hook's failure.
func (h *Host) PostExecute(name string, args any, res sdk.Result) (*sdk.Result, error) {
	h.t.Helper()
	value, err := proto.Marshal(wire.EncodeResult(&res))
	if err == nil {
		value, err = h.hook("tools/post-execute", h.toolCall(name, args), value)
	}
	var left wire.ToolResult
	if err == nil {
		err = wire.Decode(value, &left)
	}
	if err != nil {
		return nil, err
	}
	return wire.DecodeResult[sdk.Result](&left), nil
}

// hook sends the plugin an event, and returns the event's value as the plugin's hook left it.
func (h *Host) hook(event string, call *wire.ToolCall, value []byte) ([]byte, error) {
	var reply wire.HookReply
	err := h.conn.Call(h.t.Context(), wire.MethodHook, &wire.HookCall{Origin: h.origin, Event: event, Call: call, Value: value}, &reply)
	if reply.GetOutcome() == wire.HookReply_OUTCOME_REPLACED {
		value = reply.GetValue()
	}
	return value, err
}

func runHook[E any](h *Host, event string, call *wire.ToolCall, ev *E) (*E, error) {
	h.t.Helper()
	value, err := h.hook(event, call, h.encode(ev))
	if err != nil {
		return nil, err
	}
	left := new(E)
	return left, json.Unmarshal(value, left)
}

func (h *Host) toolCall(name string, args any) *wire.ToolCall {
	h.t.Helper()
	return &wire.ToolCall{Origin: h.origin, Id: "call", Name: name, Arguments: h.encode(args)}
}

func (h *Host) encode(v any) []byte {
	h.t.Helper()
	switch v := v.(type) {
	case nil:
		return []byte("{}")
	case string:
		return []byte(v)
	}
	data, err := json.Marshal(v)
	if err != nil {
		h.t.Fatalf("encode %T: %v", v, err)
	}
	return data
}
