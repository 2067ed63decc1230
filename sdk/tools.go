package sdk

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// Tools lists the tools that [CallTool] can reach during this call. It needs the `tools` permission.
func Tools(ctx context.Context) ([]Tool, error) {
	var list wire.ToolList
	if err := guest.Invoke(ctx, wire.MethodToolsList, &wire.Empty{}, &list); err != nil {
		return nil, err
	}
	var tools []Tool
	err := json.Unmarshal(list.GetTools(), &tools)
	return tools, err
}

// CallTool calls another tool through the host's whole pipeline, with args encoded as JSON. It needs
// the `tools` permission, and reaches no tool that the plugin's own caller could not call.
//
// A denial or a failure of the tool comes back as a result. An error means that the binding itself
// refused, as when the plugin's call has used up its sub-requests.
func CallTool(ctx context.Context, name string, args any) (*Result, error) {
	call := &wire.ToolCall{Name: name}
	if args != nil {
		var err error
		call.Arguments, err = text.JSON(args)
		if err != nil {
			return nil, fmt.Errorf("encode the arguments of %s: %w", name, err)
		}
	}
	var reply wire.ToolResult
	if err := guest.Invoke(ctx, wire.MethodToolsCall, call, &reply); err != nil {
		return nil, err
	}
	return wire.DecodeResult[Result](&reply), nil
}
