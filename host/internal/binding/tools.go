package binding

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// Tools is the binding through which a package calls other tools. The pipeline enforces its grant, and logs
// each call.
var Tools = Kind{
	Name:  "tools",
	Grant: func(env *Env) (any, bool) { return env.Package.Grants.Tools, len(env.Package.Grants.Tools) > 0 },
	Open:  func(env *Env) (Service, error) { return &toolsService{env.Package.Grants.Tools}, nil },
}

type toolsService struct{ patterns []string }

func (s *toolsService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	switch use.Op {
	case "list":
		list, err := json.Marshal(use.Call.Run.Tools(s.patterns))
		return &wire.ToolList{Tools: list}, err
	case "call":
		return s.call(ctx, use)
	}
	return nil, use.Unknown()
}

func (s *toolsService) call(ctx context.Context, use *Use) (*wire.ToolResult, error) {
	var call wire.ToolCall
	if err := use.Decode(&call); err != nil {
		return nil, err
	}
	if err := use.Spend(); err != nil {
		return nil, err
	}
	res := use.Call.Run.CallTool(ctx, use.set.id, s.patterns, call.GetName(), call.GetArguments())
	if res == nil {
		return nil, Deny("%.80s may not be called ahead of time", call.GetName())
	}
	return wire.EncodeResult(res), nil
}

func (s *toolsService) Close() {}
