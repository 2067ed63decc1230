package fakeapi

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/frockhost/frockhost/host/model"
)

// A responsesStream encodes a reply of the Responses API.
type responsesStream struct {
	*output
	req       *responsesBody
	sequence  int
	itemID    string
	reasoning string   // reasoning is the id of the reply's latest reasoning item.
	items     []object // items holds the items that are done.
}

func (b *responsesBody) encoder(out *output) encoder {
	return &responsesStream{output: out, req: b, items: []object{}}
}

func (s *responsesStream) send(name string, event object) {
	event["type"], event["sequence_number"] = name, s.sequence
	s.sequence++
	s.event(name, marshal(event))
}

// sendResponse sends an event about the whole response, which has the given fields besides the usual ones.
func (s *responsesStream) sendResponse(name, status string, fields object) {
	response := object{
		"id": fmt.Sprintf("resp_%d", s.serial), "object": "response", "created_at": createdAt, "status": status, "model": s.req.Model,
		"output": s.items, "error": nil, "incomplete_details": nil, "instructions": orNull(s.req.Instructions), "metadata": object{},
		"access_programs": nil, "parallel_tool_calls": true, "temperature": 1, "top_p": 1, "tool_choice": "auto", "tools": []object{}, "usage": nil,
	}
	maps.Copy(response, fields)
	s.send(name, object{"response": response})
}

// sendPart sends an event about the content of the current item.
func (s *responsesStream) sendPart(p *part, name string, event object) {
	event["item_id"], event["output_index"] = s.itemID, p.index
	switch p.kind {
	case model.DeltaThinking:
		event["summary_index"] = 0
	case model.DeltaText:
		event["content_index"] = 0
	}
	s.send(name, event)
}

func (s *responsesStream) begin() {
	s.sendResponse("response.created", "in_progress", nil)
	s.sendResponse("response.in_progress", "in_progress", nil)
}

// item returns the output item for a part, whose summary or content holds the given parts.
func (s *responsesStream) item(p *part, status string, content []object) object {
	switch p.kind {
	case model.DeltaThinking:
		return object{"type": "reasoning", "id": s.itemID, "summary": content}
	case model.DeltaText:
		return object{"type": "message", "id": s.itemID, "status": status, "role": "assistant", "content": content}
	}
	return object{"type": "function_call", "id": s.itemID, "status": status, "call_id": p.id, "name": p.name, "arguments": p.text.String()}
}

func contentOf(p *part) object {
	if p.kind == model.DeltaThinking {
		return object{"type": "summary_text", "text": p.text.String()}
	}
	return object{"type": "output_text", "text": p.text.String(), "annotations": []object{}, "logprobs": []object{}}
}

// summarizes reports whether the request asked to see a summary of the reasoning, which is otherwise hidden.
func (s *responsesStream) summarizes() bool { return s.req.Reasoning.Summary != "" }

func (s *responsesStream) open(p *part) {
	prefixes := map[model.DeltaKind]string{model.DeltaThinking: "rs", model.DeltaText: "msg", model.DeltaArguments: "fc"}
	s.itemID = fmt.Sprintf("%s_%d_%d", prefixes[p.kind], s.serial, p.index)
	if p.kind == model.DeltaThinking {
		s.reasoning = s.itemID
	} else if s.reasoning != "" {
		s.itemID += afterReasoning + s.reasoning
	}
	s.send("response.output_item.added", object{"output_index": p.index, "item": s.item(p, "in_progress", []object{})})
	switch {
	case p.kind == model.DeltaText:
		s.sendPart(p, "response.content_part.added", object{"part": contentOf(p)})
	case p.kind == model.DeltaThinking && s.summarizes():
		s.sendPart(p, "response.reasoning_summary_part.added", object{"part": contentOf(p)})
	}
}

func (s *responsesStream) extend(p *part, piece string) {
	switch {
	case p.kind == model.DeltaText:
		s.sendPart(p, "response.output_text.delta", object{"delta": piece, "logprobs": []object{}})
	case p.kind == model.DeltaArguments:
		s.sendPart(p, "response.function_call_arguments.delta", object{"delta": piece})
	case s.summarizes():
		s.sendPart(p, "response.reasoning_summary_text.delta", object{"delta": piece})
	}
}

func (s *responsesStream) close(p *part) {
	content := []object{contentOf(p)}
	switch {
	case p.kind == model.DeltaText:
		s.sendPart(p, "response.output_text.done", object{"text": p.text.String(), "logprobs": []object{}})
		s.sendPart(p, "response.content_part.done", object{"part": content[0]})
	case p.kind == model.DeltaArguments:
		s.sendPart(p, "response.function_call_arguments.done", object{"arguments": p.text.String()})
	case s.summarizes():
		s.sendPart(p, "response.reasoning_summary_text.done", object{"text": p.text.String()})
		s.sendPart(p, "response.reasoning_summary_part.done", object{"part": content[0]})
	default:
		content = []object{}
	}
	done := s.item(p, "completed", content)
	if p.kind == model.DeltaThinking && s.req.encrypts() {
		done["encrypted_content"] = sign(s.req.Model)
	}
	s.items = append(s.items, done)
	s.send("response.output_item.done", object{"output_index": p.index, "item": done})
}

func (s *responsesStream) end(stop model.Stop, usage model.Usage) {
	status, fields := "completed", object{"usage": object{
		"input_tokens": usage.Input, "input_tokens_details": object{"cached_tokens": usage.Cached, "cache_write_tokens": 0},
		"output_tokens": usage.Output, "output_tokens_details": object{"reasoning_tokens": 0}, "total_tokens": usage.Total(),
	}}
	if stop != model.StopEnd && stop != model.StopToolUse {
		reasons := map[model.Stop]string{model.StopMaxTokens: "max_output_tokens", model.StopRefusal: "content_filter"}
		status, fields["incomplete_details"] = "incomplete", object{"reason": cmp.Or(reasons[stop], string(stop))}
	}
	s.sendResponse("response."+status, status, fields)
}

func (s *responsesStream) fail(e *Error) {
	s.sendResponse("response.failed", "failed", object{"error": object{"code": cmp.Or(e.Code, "server_error"), "message": e.Message}})
}
