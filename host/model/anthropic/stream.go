package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

type event struct {
	Type    string  `json:"type"`
	Index   *int    `json:"index"`
	Block   content `json:"content_block"`
	Delta   content `json:"delta"`
	Usage   usage   `json:"usage"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
}

// content is the payload of a stream's event: the start of a content block, or the next piece of one.
type content struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	Data        string          `json:"data"`
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
	StopDetails stopDetails     `json:"stop_details"`
}

// stopDetails explains a refusal. Either field may be empty.
type stopDetails struct {
	Category    string `json:"category"`
	Explanation string `json:"explanation"`
}

func (d stopDetails) String() string {
	if d.Category == "" || d.Explanation == "" {
		return d.Category + d.Explanation
	}
	return d.Category + ": " + d.Explanation
}

type usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
}

// update takes the token counts from an event. The counts are running totals, and an event may give only some
// of them.
func (u *usage) update(v usage) {
	*u = usage{cmp.Or(v.Input, u.Input), cmp.Or(v.Output, u.Output), cmp.Or(v.CacheWrite, u.CacheWrite), cmp.Or(v.CacheRead, u.CacheRead)}
}

// A stream assembles a reply from the API's events. It skips the kinds of event and block that it does not
// know.
type stream struct {
	mask    func(string) string // mask may be nil.
	onDelta func(model.Delta)
	parts   []*part
	calls   int
	usage   usage
	stop    string
	details stopDetails
	prefix  string // prefix is the digest of the request.
}

// A part is a content block that is still being streamed.
type part struct {
	start     content
	index     *int
	call      int
	body      strings.Builder // body is the block's text, thinking or arguments so far.
	signature string
}

func (s *stream) handle(e *event) (last bool) {
	switch e.Type {
	case "message_start":
		s.usage.update(e.Message.Usage)
	case "content_block_start":
		p := &part{start: e.Block, index: e.Index, call: s.calls}
		if p.start.Type == typeToolUse {
			s.calls++
		}
		s.parts = append(s.parts, p)
		s.extend(p, e.Block)
	case "content_block_delta":
		for _, p := range slices.Backward(s.parts) {
			if e.Index == nil || p.index == nil || *p.index == *e.Index {
				s.extend(p, e.Delta)
				break
			}
		}
	case "message_delta":
		s.stop, s.details = cmp.Or(e.Delta.StopReason, s.stop), cmp.Or(e.Delta.StopDetails, s.details)
		s.usage.update(e.Usage)
	}
	return e.Type == "message_stop"
}

func (s *stream) extend(p *part, c content) {
	var d model.Delta
	switch p.start.Type {
	case typeText:
		d = model.Delta{Kind: model.DeltaText, Text: c.Text}
	case typeThinking:
		d = model.Delta{Kind: model.DeltaThinking, Text: c.Thinking}
		p.signature += c.Signature
	case typeToolUse:
		d = model.Delta{Kind: model.DeltaArguments, Text: c.PartialJSON, Call: p.call, Name: p.start.Name}
	}
	if d.Text != "" {
		p.body.WriteString(d.Text)
		s.onDelta(d)
	}
}

func (s *stream) reply() (*model.Reply, error) {
	u := s.usage
	reply := &model.Reply{
		Stop: model.Stop(s.stop), Details: s.details.String(),
		Usage: model.Usage{Input: u.Input + u.CacheWrite + u.CacheRead, Output: u.Output, Cached: u.CacheRead},
	}
	switch s.stop {
	case "model_context_window_exceeded":
		return nil, &model.Error{Kind: model.TooLong, Message: "the reply ran into the end of the model's context window"}
	case "pause_turn": // After pause_turn the model has more to say, just as it has after reaching the output limit.
		reply.Stop = model.StopMaxTokens
	case "stop_sequence":
		reply.Stop = model.StopEnd
	}
	interrupted := reply.Stop != model.StopToolUse && reply.Stop != model.StopEnd

	l := layout{Prefix: s.prefix}
	for i, p := range s.parts {
		body, kept := p.body.String(), slot{Type: p.start.Type}
		switch {
		case kept.Type == typeText:
			reply.Text += body
			kept.Bytes = len(body)
		case kept.Type == typeThinking && p.signature != "":
			// Unsigned thinking is dropped, because the API would refuse to take it back.
			kept.Thinking, kept.Signature = body, p.signature
		case kept.Type == typeRedacted:
			kept.Data = p.start.Data
		case kept.Type == typeToolUse:
			if input := string(api.Arguments(p.start.Input)); body == "" && input != "{}" {
				body = input // Some servers send a call's arguments whole in the block's first event.
			}
			cutOff := api.CutOff(body, interrupted && i == len(s.parts)-1)
			reply.Calls = append(reply.Calls, model.Call{ID: p.start.ID, Name: p.start.Name, Arguments: body, CutOff: cutOff})
		default:
			continue
		}
		l.Slots = append(l.Slots, kept)
	}
	if s.mask != nil && s.mask(reply.Text) != reply.Text {
		// The text is logged masked, and its true length would give away that of the secret.
		for i := range l.Slots {
			l.Slots[i].Bytes = 0
		}
	}
	var err error
	reply.Native, err = l.native()
	if err != nil {
		return nil, err
	}
	return reply, nil
}
