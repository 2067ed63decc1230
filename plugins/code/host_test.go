package code

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// connect starts the plugin in memory, with host answering its requests. These tests cannot use sdktest,
// which has no session binding because only this builtin may have one.
func connect(t testing.TB, host wire.Handler) *wire.Conn {
	conn, _ := wire.Pipe(host, (*guest.Plugin)(newPlugin()).Handler(slog.Default()))
	t.Cleanup(func() { conn.Close(nil) })
	if err := conn.Call(t.Context(), wire.MethodStart, &wire.Start{}, &wire.Empty{}); err != nil {
		t.Fatal(err)
	}
	return conn
}

func send(ctx context.Context, conn *wire.Conn, speculative bool, in input) (*sdk.Result, error) {
	args, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	var reply wire.ToolResult
	err = conn.Call(ctx, wire.MethodTool, &wire.ToolCall{Origin: &wire.Origin{Speculative: speculative}, Name: "run_code", Arguments: args}, &reply)
	return wire.DecodeResult[sdk.Result](&reply), err
}

// A fakeTool is a tool that a script under test may call.
type fakeTool struct {
	sdk.Tool
	run func(arguments json.RawMessage) *sdk.Result
}

func fake(name string, run func(json.RawMessage) *sdk.Result) fakeTool {
	return fakeTool{sdk.Tool{Name: name}, run}
}

// A fakeHost serves the tools binding, and the session binding with the real host's limit.
type fakeHost struct {
	tools []fakeTool

	mu    sync.Mutex
	state string
	saves int
}

// session returns the JSON object that the plugin last saved, and how often it has saved.
func (h *fakeHost) session() (state string, saves int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.state, wire.EmptyState), h.saves
}

func (h *fakeHost) setState(state string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.state = state
	h.saves++
}

func (h *fakeHost) serve(_ context.Context, req *wire.Request) (proto.Message, error) {
	if !req.InCall {
		return nil, wire.Errorf(wire.CodeUnavailable, "no call is in flight")
	}
	switch req.Method {
	case wire.MethodMaskMargin:
		return &wire.MaskMargin{}, nil
	case wire.MethodToolsList:
		list, err := json.Marshal(h.tools)
		return &wire.ToolList{Tools: list}, err
	case wire.MethodToolsCall:
		return h.callTool(req)
	case wire.MethodSessionGet:
		state, _ := h.session()
		return &wire.SessionState{Json: []byte(state)}, nil
	case wire.MethodSessionSet:
		return &wire.Empty{}, h.save(req)
	}
	return nil, req.Unknown()
}

func (h *fakeHost) callTool(req *wire.Request) (*wire.ToolResult, error) {
	var call wire.ToolCall
	if err := req.Decode(&call); err != nil {
		return nil, err
	}
	for _, t := range h.tools {
		if t.Name == call.GetName() {
			return wire.EncodeResult(t.run(call.GetArguments())), nil
		}
	}
	return wire.EncodeResult(sdk.ErrorResult(sdk.KindRecoverable, "there is no tool named %q", call.GetName())), nil
}

func (h *fakeHost) save(req *wire.Request) error {
	var state wire.SessionState
	if err := req.Decode(&state); err != nil {
		return err
	}
	if err := state.Check(); err != nil {
		return err
	}
	h.setState(string(state.GetJson()))
	return nil
}
