package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// PreExecute is the event before a tool runs. A hook may deny the call. It may not change the call
// or lift an earlier hook's denial.
type PreExecute struct {
	Call Call `json:"-"`
	// ReadOnly says that the call's tool has no effects. The host ignores a hook's change to this field.
	ReadOnly bool   `json:"readOnly,omitempty"`
	Denied   bool   `json:"denied"`
	Reason   string `json:"reason,omitempty"`
}

// Deny refuses the call and tells the caller why. The first denial stands.
func (ev *PreExecute) Deny(reason string) {
	if !ev.Denied {
		ev.Denied, ev.Reason = true, reason
	}
}

// PostExecute is the event after a tool has run. A hook may edit the result or make it an error. It
// may not make an error a success.
type PostExecute struct {
	Call   Call
	Result Result
}

// OnPreExecute sets the plugin's tools/pre-execute hook. An error or a panic is a failure of the
// hook, which the host records and then skips or blocks on, as the operator chose.
func (p *Plugin) OnPreExecute(hook func(context.Context, *PreExecute) error) {
	addHook(p, "tools/pre-execute", hook, func(ev *PreExecute) *Call { return &ev.Call })
}

// OnPostExecute sets the plugin's tools/post-execute hook. Its errors and panics are handled as for
// [Plugin.OnPreExecute].
func (p *Plugin) OnPostExecute(hook func(context.Context, *PostExecute) error) {
	addHook(p, "tools/post-execute", hook, func(ev *PostExecute) *Call { return &ev.Call })
}

// addHook adds a hook that edits its event in place. The host expects the answer "unchanged" or a
// replacement, so the event is compared before and after the hook. For an event that carries a tool call,
// callOf returns the field that holds the call. For other events it is nil.
func addHook[E any](p *Plugin, event string, hook func(context.Context, *E) error, callOf func(*E) *Call) {
	(*guest.Plugin)(p).AddHook(event, func(ctx context.Context, req *wire.HookCall) (*wire.HookReply, error) {
		ev, call := new(E), new(Call)
		if err := decodeEvent(req.GetValue(), ev); err != nil {
			return nil, fmt.Errorf("decode the event: %w", err)
		}
		if callOf != nil {
			call = callOf(ev)
		}
		sent := req.GetCall()
		*call = Call{ID: sent.GetId(), Name: sent.GetName(), Arguments: bytes.Clone(sent.GetArguments())}
		// The event is encoded afresh for the comparison, since the host may have sent fields that this SDK drops.
		before, err := encodeEvent(ev)
		if err != nil {
			return nil, err
		}

		if err := hook(ctx, ev); err != nil {
			return nil, err
		}

		if call.ID != sent.GetId() || call.Name != sent.GetName() || !bytes.Equal(call.Arguments, sent.GetArguments()) {
			return nil, errors.New("a hook may not change the call")
		}
		after, err := encodeEvent(ev)
		if err != nil {
			return nil, fmt.Errorf("encode the event: %w", err)
		}
		if bytes.Equal(before, after) {
			return &wire.HookReply{Outcome: wire.HookReply_OUTCOME_UNCHANGED}, nil
		}
		return &wire.HookReply{Outcome: wire.HookReply_OUTCOME_REPLACED, Value: after}, nil
	})
}

// decodeEvent reads an event's value. Every value is JSON except a tool's result, which is a protobuf
// message because JSON's escapes could push it past the size limit.
func decodeEvent(value []byte, ev any) error {
	post, ok := ev.(*PostExecute)
	if !ok {
		return json.Unmarshal(value, ev)
	}
	var res wire.ToolResult
	err := wire.Decode(value, &res)
	post.Result = *wire.DecodeResult[Result](&res)
	return err
}

func encodeEvent(ev any) ([]byte, error) {
	if post, ok := ev.(*PostExecute); ok {
		return proto.Marshal(wire.EncodeResult(&post.Result))
	}
	return text.JSON(ev)
}
