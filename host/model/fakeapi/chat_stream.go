package fakeapi

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/frockhost/frockhost/host/model"
)

// createdAt is the Unix time that OpenAI's APIs give for every reply.
const createdAt = 1767225600

// A chatStream encodes a reply of the Chat Completions API.
type chatStream struct {
	*output
	req     *chatBody
	thought bool
	failed  bool // failed says that an error has ended the stream.
}

func (b *chatBody) encoder(out *output) encoder { return &chatStream{output: out, req: b} }

func (s *chatStream) send(data []byte) {
	if !s.failed {
		s.event("", data)
	}
}

func (s *chatStream) chunk(choices []object, usage object) {
	s.send(marshal(object{
		"id": fmt.Sprintf("chatcmpl-%d", s.serial), "object": "chat.completion.chunk", "created": createdAt, "model": s.req.Model,
		"choices": choices, "usage": usage,
	}))
}

func (s *chatStream) delta(delta object, finish string) {
	s.chunk([]object{{"index": 0, "delta": delta, "finish_reason": orNull(finish), "logprobs": nil}}, nil)
}

// buffers reports whether the server keeps a call back until it is whole.
func (s *chatStream) buffers() bool { return s.req.vendor == Ollama || s.req.vendor == Groq }

func (s *chatStream) begin() {
	if s.req.vendor != Ollama {
		s.delta(object{"role": "assistant", "content": "", "refusal": nil}, "")
	}
}

func (s *chatStream) beginCall(p *part) {
	s.delta(object{"tool_calls": []object{{"index": p.call, "id": p.id, "type": "function", "function": object{"name": p.name, "arguments": p.text.String()}}}}, "")
}

func (s *chatStream) open(p *part) {
	if p.kind == model.DeltaArguments && !s.buffers() {
		s.beginCall(p)
	}
}

func (s *chatStream) extend(p *part, piece string) {
	chunks := []object{{"type": "text", "text": piece}}
	switch vendor := s.req.vendor; {
	case p.kind == model.DeltaArguments && s.buffers():
	case p.kind == model.DeltaArguments:
		s.delta(object{"tool_calls": []object{{"index": p.call, "function": object{"arguments": piece}}}}, "")
	case p.kind == model.DeltaText && s.thought && p.text.Len() == len(piece):
		s.delta(object{"content": chunks}, "") // Mistral sends the first text after thinking in an array too.
	case p.kind == model.DeltaText:
		s.delta(object{"content": piece}, "")
	case vendor == Mistral:
		s.thought = true
		s.delta(object{"content": []object{{"type": "thinking", "thinking": chunks}}}, "")
	case vendor == DeepSeek:
		s.delta(object{"reasoning_content": piece}, "")
	case vendor != "": // OpenAI's own server shows no thinking in this API.
		s.delta(object{"reasoning": piece}, "")
	}
}

func (s *chatStream) close(p *part) {
	if p.kind != model.DeltaArguments || !s.buffers() {
		return
	}
	if fault := s.groqFault(p); fault != "" {
		detail := object{
			"message": "Tool call validation failed: " + fault, "type": "invalid_request_error", "code": "tool_use_failed",
			"failed_generation": fmt.Sprintf(`{"name": %q, "arguments": %s}`, p.name, p.text.String()), "status_code": http.StatusBadRequest,
		}
		s.send(marshal(object{"error": detail}))
		s.failed = true
	}
	s.beginCall(p)
}

// groqFault returns why Groq would not pass on a call, or "".
func (s *chatStream) groqFault(p *part) string {
	if s.req.vendor != Groq {
		return ""
	}
	for _, t := range s.req.Tools {
		if t.Function.Name != p.name {
			continue
		} else if matches(t.Function.Parameters, cmp.Or(p.text.String(), "{}")) {
			return ""
		}
		return fmt.Sprintf("parameters for tool %s did not match schema", p.name)
	}
	return fmt.Sprintf("attempted to call tool '%s' which was not in request.tools", p.name)
}

func (s *chatStream) end(stop model.Stop, usage model.Usage) {
	reasons := map[model.Stop]string{model.StopEnd: "stop", model.StopToolUse: "tool_calls", model.StopMaxTokens: "length", model.StopRefusal: "content_filter"}
	s.delta(object{}, cmp.Or(reasons[stop], string(stop)))
	if s.req.StreamOptions.IncludeUsage {
		s.chunk([]object{}, object{
			"prompt_tokens": usage.Input, "completion_tokens": usage.Output, "total_tokens": usage.Total(),
			"prompt_tokens_details": object{"cached_tokens": usage.Cached},
		})
	}
	s.send([]byte("[DONE]"))
}

func (s *chatStream) fail(e *Error) { s.send(marshal(e.body(Chat))) }
