package testplugin

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// rawConfig is the package's config in mode [Raw]. It is set before any hook runs, so it needs no lock.
var rawConfig Config

// answerRaw serves mode [Raw]. A tool's Text is its ToolResult in protobuf's JSON form. A hook answers
// unchanged, or with Do "replace" offers Text as the replacement, with Do "result" offers the ToolResult
// that Text spells, or with Do "outcome" gives outcome N.
func (s Spec) answerRaw(_ context.Context, req *wire.Request) (proto.Message, error) {
	switch req.Method {
	case wire.MethodDescribe:
		report, err := json.Marshal(s)
		return &wire.Description{Report: report}, err
	case wire.MethodStart:
		var start wire.Start
		if err := req.Decode(&start); err != nil || len(start.GetConfig()) == 0 {
			return &wire.Empty{}, err
		}
		return &wire.Empty{}, json.Unmarshal(start.GetConfig(), &rawConfig)
	case wire.MethodTool:
		var call wire.ToolCall
		if err := req.Decode(&call); err != nil {
			return nil, err
		}
		var result wire.ToolResult
		return &result, protojson.Unmarshal([]byte(argsOf(call.GetArguments()).Text), &result)
	case wire.MethodHook:
		var call wire.HookCall
		if err := req.Decode(&call); err != nil {
			return nil, err
		}
		args := argsOf(call.GetCall().GetArguments())
		step := rawConfig.On[call.GetEvent()]
		switch call.GetEvent() {
		case Pre:
			step = args.Pre[s.ID]
		case Post:
			step = args.Post[s.ID]
		}
		switch step.Do {
		case "replace":
			return &wire.HookReply{Outcome: wire.HookReply_OUTCOME_REPLACED, Value: []byte(step.Text)}, nil
		case "result":
			var result wire.ToolResult
			if err := protojson.Unmarshal([]byte(step.Text), &result); err != nil {
				return nil, err
			}
			value, err := proto.Marshal(&result)
			return &wire.HookReply{Outcome: wire.HookReply_OUTCOME_REPLACED, Value: value}, err
		case "outcome":
			return &wire.HookReply{Outcome: wire.HookReply_Outcome(step.N)}, nil
		}
		return &wire.HookReply{Outcome: wire.HookReply_OUTCOME_UNCHANGED}, nil
	}
	return nil, req.Unknown()
}

func answerNothing(ctx context.Context, _ *wire.Request) (proto.Message, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}
