package sdktest

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A FakeTool is a tool that the plugin under test may call.
type FakeTool struct {
	sdk.Tool
	Handler func(arguments json.RawMessage) *sdk.Result
}

// Tools fakes the tools binding.
func Tools(tools ...FakeTool) Binding { return fakeTools(tools) }

type fakeTools []FakeTool

func (fakeTools) name() string { return "tools" }

func (f fakeTools) serve(_ context.Context, op string, req *wire.Request) (proto.Message, error) {
	if !req.InCall {
		return nil, wire.Errorf(wire.CodeUnavailable, "tools works only during a call, and none that it came with is in flight")
	}
	if op == "list" {
		described := make([]sdk.Tool, len(f))
		for i, t := range f {
			described[i] = t.Tool
		}
		list, err := json.Marshal(described)
		return &wire.ToolList{Tools: list}, err
	}
	var call wire.ToolCall
	if err := req.Decode(&call); err != nil {
		return nil, err
	}
	res := sdk.ErrorResult(sdk.KindRecoverable, "there is no tool named %q", call.GetName())
	for _, t := range f {
		if t.Name == call.GetName() {
			res = t.Handler(call.GetArguments())
		}
	}
	return wire.EncodeResult(res), nil
}
