// Package tools is the binding through which a package calls other tools.
package tools

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/wire"
)

// Kind is the tools binding. The pipeline enforces its grant, and logs each call.
var Kind = binding.Kind{
	Name:  "tools",
	Grant: func(env *binding.Env) (any, bool) { return env.Package.Grants.Tools, len(env.Package.Grants.Tools) > 0 },
	Open: func(env *binding.Env) (binding.Service, error) {
		return &service{by: env.Package.Manifest.ID, patterns: env.Package.Grants.Tools}, nil
	},
}

type service struct {
	by       string
	patterns []string
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	switch use.Op {
	case "list":
		list, err := json.Marshal(use.Call.Run.Tools(s.patterns))
		return &wire.ToolList{Tools: list}, err
	case "call":
		return s.call(ctx, use)
	}
	return nil, use.Unknown()
}

func (s *service) call(ctx context.Context, use *binding.Use) (*wire.ToolResult, error) {
	var call wire.ToolCall
	if err := use.Decode(&call); err != nil {
		return nil, err
	}
	if err := use.Spend(); err != nil {
		return nil, err
	}
	res := use.Call.Run.CallTool(ctx, s.by, s.patterns, call.GetName(), call.GetArguments())
	if res == nil {
		return nil, binding.Deny("%.80s may not be called ahead of time", call.GetName())
	}
	return wire.EncodeResult(res), nil
}

func (s *service) Close() {}
