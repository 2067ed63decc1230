package sdk

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/frockhost/frockhost/internal/wire"
)

// Tools lists the tools that [CallTool] can reach during this call. It needs the `tools` permission.
func Tools(ctx context.Context) ([]Tool, error) {
	var list wire.ToolList
	if err := invoke(ctx, wire.MethodToolsList, &wire.Empty{}, &list); err != nil {
		return nil, err
	}
	var tools []Tool
	err := json.Unmarshal(list.GetTools(), &tools)
	return tools, err
}

// CallTool calls another tool through the host's whole pipeline, with args encoded as JSON. It needs
// the `tools` permission, and reaches no tool that the plugin's own caller could not call.
//
// A denial or a failure of the tool is a result. The error is the binding's, such as a call that has
// used up its sub-requests.
func CallTool(ctx context.Context, name string, args any) (*Result, error) {
	call := &wire.ToolCall{Name: name}
	if args != nil {
		var err error
		if call.Arguments, err = marshal(args); err != nil {
			return nil, fmt.Errorf("encode the arguments of %s: %w", name, err)
		}
	}
	var reply wire.ToolResult
	if err := invoke(ctx, wire.MethodToolsCall, call, &reply); err != nil {
		return nil, err
	}
	return decodeResult(&reply), nil
}
