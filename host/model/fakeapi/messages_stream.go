package fakeapi

import (
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/model"
)

// RefusalExplanation is the explanation in the stop_details of a reply that Anthropic's model refuses to give.
const RefusalExplanation = "This request was declined under the usage policy."

// A messagesStream encodes a reply of the Messages API.
type messagesStream struct {
	*output
	req *messagesBody
}

func (b *messagesBody) encoder(out *output) encoder { return &messagesStream{out, b} }

func (s *messagesStream) send(name string, event object) {
	event["type"] = name
	s.event(name, marshal(event))
}

func (s *messagesStream) begin() {
	s.send("message_start", object{"message": object{
		"id": fmt.Sprintf("msg_%d", s.serial), "type": "message", "role": "assistant", "model": s.req.Model, "content": []object{},
		"container": nil, "diagnostics": nil, "stop_reason": nil, "stop_sequence": nil, "stop_details": nil,
		"usage": object{
			"input_tokens": s.inputTokens, "output_tokens": 1, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
			"cache_creation": nil, "inference_geo": nil, "output_tokens_details": nil, "server_tool_use": nil, "service_tier": "standard", "speed": nil,
		},
	}})
	s.send("ping", object{})
}

func (s *messagesStream) open(p *part) {
	start := object{"type": "text", "text": "", "citations": nil}
	switch p.kind {
	case model.DeltaThinking:
		start = object{"type": "thinking", "thinking": "", "signature": ""}
	case model.DeltaArguments:
		start = object{"type": "tool_use", "id": p.id, "name": p.name, "input": object{}, "caller": object{"type": "direct"}}
	}
	s.send("content_block_start", object{"index": p.index, "content_block": start})
}

func (s *messagesStream) delta(p *part, kind, field, value string) {
	s.send("content_block_delta", object{"index": p.index, "delta": object{"type": kind, field: value}})
}

// eager reports whether the request asked for a call's arguments as they are written. Otherwise the API keeps them
// back until they are whole.
func (s *messagesStream) eager(p *part) bool {
	return slices.ContainsFunc(s.req.Tools, func(t messagesTool) bool { return t.Name == p.name && t.Eager })
}

func (s *messagesStream) extend(p *part, piece string) {
	switch {
	case p.kind == model.DeltaThinking:
		s.delta(p, "thinking_delta", "thinking", piece)
	case p.kind == model.DeltaText:
		s.delta(p, "text_delta", "text", piece)
	case s.eager(p):
		s.delta(p, "input_json_delta", "partial_json", piece)
	}
}

func (s *messagesStream) close(p *part) {
	switch {
	case p.kind == model.DeltaThinking:
		s.delta(p, "signature_delta", "signature", sign(s.req.seal, p.text.String()))
	case p.kind == model.DeltaArguments && !s.eager(p):
		s.delta(p, "input_json_delta", "partial_json", p.text.String())
	}
	s.send("content_block_stop", object{"index": p.index})
}

func (s *messagesStream) end(stop model.Stop, usage model.Usage) {
	delta := object{"stop_reason": stop, "stop_sequence": nil, "stop_details": nil, "container": nil}
	if stop == model.StopRefusal {
		delta["stop_details"] = object{"type": "refusal", "category": "cyber", "explanation": RefusalExplanation}
	}
	s.send("message_delta", object{"delta": delta, "usage": object{
		"input_tokens": usage.Input - usage.Cached, "cache_read_input_tokens": usage.Cached, "cache_creation_input_tokens": 0,
		"output_tokens": usage.Output, "output_tokens_details": nil, "server_tool_use": nil,
	}})
	s.send("message_stop", object{})
}

func (s *messagesStream) fail(e *Error) { s.send("error", e.body(Anthropic)) }
