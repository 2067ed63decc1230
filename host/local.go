package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A LocalTool runs in the host's own process, unconfined and with no deadline but its caller's.
// Validation, policy and hooks apply to it as to any tool.
type LocalTool struct {
	sdk.Tool
	// Handler gets arguments that meet the tool's InputSchema. An error or a panic becomes an error result.
	Handler func(ctx context.Context, arguments json.RawMessage) (*sdk.Result, error)
}

func compileLocalTools(local []LocalTool) (tools []*pipeline.Tool, _ error) {
	for _, t := range local {
		if t.Handler == nil {
			return nil, fmt.Errorf("tool %q has no Handler", t.Name)
		}
		tool, err := pipeline.NewTool(t.Tool, localExecutor(t))
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// localExecutor is the [pipeline.Executor] of a [LocalTool].
type localExecutor LocalTool

func (t localExecutor) Execute(ctx context.Context, call *wire.ToolCall) (res *sdk.Result, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	// The handler gets a copy of the arguments, which hooks have yet to see. Its result is copied too, since the
	// pipeline edits that.
	res, err = t.Handler(ctx, slices.Clone(call.GetArguments()))
	if err != nil {
		return nil, errors.New(err.Error()) // A wrapped error could pass for the failure of a package's process.
	}
	out := *cmp.Or(res, &sdk.Result{})
	out.Attachments, out.MCP = slices.Clone(out.Attachments), nil
	return &out, nil
}
