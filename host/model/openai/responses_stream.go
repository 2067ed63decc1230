package openai

import (
	"cmp"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

// These are the types of output item that make up a reply. Items of other types are passed over.
const (
	typeMessage   = "message"
	typeReasoning = "reasoning"
	typeCall      = "function_call"
)

// paragraph separates the texts of a reply's messages, and the parts of a summary of its reasoning.
const paragraph = "\n\n"

// An event is one server-sent event of the Responses API.
type event struct {
	Type         string `json:"type"`
	Index        int    `json:"output_index"`
	SummaryIndex int    `json:"summary_index"`
	// Delta is a string in the events that are read here, and an object in some others.
	Delta    arguments  `json:"delta"`
	Item     outputItem `json:"item"`
	Response struct {
		Status     string       `json:"status"`
		Output     []outputItem `json:"output"`
		Incomplete struct {
			Reason string `json:"reason"`
		} `json:"incomplete_details"`
		Usage struct {
			Input   int `json:"input_tokens"`
			Output  int `json:"output_tokens"`
			Details struct {
				Cached int `json:"cached_tokens"`
			} `json:"input_tokens_details"`
		} `json:"usage"`
	} `json:"response"`
}

// An outputItem is a message, a piece of reasoning or a call, as the API describes it when it begins and again
// when it ends.
type outputItem struct {
	Type      string       `json:"type"`
	ID        string       `json:"id"`
	Status    string       `json:"status"`
	Phase     string       `json:"phase"`
	Content   []outputPart `json:"content"`
	Summary   []outputPart `json:"summary"`
	Encrypted string       `json:"encrypted_content"`
	CallID    string       `json:"call_id"`
	Name      string       `json:"name"`
	Arguments arguments    `json:"arguments"`
}

type outputPart struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitempty"`
}

// body returns what the deltas of a message or a call add up to.
func (o *outputItem) body() string {
	if o.Type == typeCall {
		return string(o.Arguments)
	}
	var b strings.Builder
	for _, p := range o.Content {
		b.WriteString(p.Text + p.Refusal)
	}
	return b.String()
}

// A streamedItem is an output item with as much of its text or arguments as has arrived.
type streamedItem struct {
	outputItem
	received []byte
	// position is a call's index among the reply's calls. The API's own index counts the other items too.
	position int
	done     bool
}

// A responseStream assembles a reply from the events of the Responses API.
type responseStream struct {
	onDelta func(model.Delta)
	items   []*streamedItem
	// latest holds the newest item for each output_index, since some servers give all items the same index.
	latest          map[int]*streamedItem
	calls           int
	spoken, refused bool
	usage           model.Usage
	// finish is "completed", or the reason why the response is incomplete. It is empty until the response ends.
	finish string
}

func newResponseStream(onDelta func(model.Delta)) *responseStream {
	return &responseStream{onDelta: onDelta, latest: map[int]*streamedItem{}}
}

// handle adds an event to the reply, and reports whether it was the last.
func (s *responseStream) handle(e *event) (last bool) {
	switch e.Type {
	case "response.output_item.added":
		s.begin(e.Index, e.Item)
	case "response.output_item.done":
		s.complete(e.Index, e.Item)
	case "response.output_text.delta", "response.refusal.delta":
		s.refused = s.refused || e.Type == "response.refusal.delta"
		s.extend(s.open(e.Index, typeMessage), string(e.Delta))
	case "response.function_call_arguments.delta":
		s.extend(s.open(e.Index, typeCall), string(e.Delta))
	case "response.reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			s.onDelta(model.Delta{Kind: model.DeltaThinking, Text: paragraph})
		}
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		s.onDelta(model.Delta{Kind: model.DeltaThinking, Text: string(e.Delta)})
	case "response.completed", "response.incomplete", "response.failed":
		// Some servers end every stream with "response.completed", and tell the truth only in the status.
		switch kind, status := strings.TrimPrefix(e.Type, "response."), e.Response.Status; {
		case kind == "failed" || status == "failed":
			return true // A failure that gives no error counts as a dropped stream.
		case kind == "incomplete" || status == "incomplete":
			s.end(e, cmp.Or(e.Response.Incomplete.Reason, "max_output_tokens"))
		default:
			s.end(e, "completed")
		}
	}
	return s.finish != ""
}

func (s *responseStream) begin(index int, item outputItem) *streamedItem {
	begun := &streamedItem{outputItem: item, position: s.calls}
	if item.Type == typeCall {
		s.calls++
	}
	s.items, s.latest[index] = append(s.items, begun), begun
	return begun
}

// open returns the unfinished item of this type at index. It begins one if the server has announced none.
func (s *responseStream) open(index int, itemType string) *streamedItem {
	if item := s.latest[index]; item != nil && item.Type == itemType && !item.done {
		return item
	}
	return s.begin(index, outputItem{Type: itemType})
}

// extend adds a piece to a message's text or to a call's arguments, and shows it to the host.
func (s *responseStream) extend(item *streamedItem, piece string) {
	if piece == "" {
		return
	}
	d := model.Delta{Kind: model.DeltaArguments, Text: piece, Call: item.position, Name: item.Name}
	if item.Type == typeMessage {
		d = model.Delta{Kind: model.DeltaText, Text: piece}
		if s.spoken && len(item.received) == 0 {
			d.Text = paragraph + piece
		}
		s.spoken = true
	}
	item.received = append(item.received, piece...)
	s.onDelta(d)
}

// complete replaces an item with its final form, which alone has the whole of its encrypted reasoning. The host
// is shown whatever the deltas left out.
func (s *responseStream) complete(index int, final outputItem) {
	item := s.open(index, final.Type)
	final.Name, final.CallID, final.Phase = cmp.Or(final.Name, item.Name), cmp.Or(final.CallID, item.CallID), cmp.Or(final.Phase, item.Phase)
	item.outputItem, item.done = final, true
	for _, p := range final.Content {
		s.refused = s.refused || p.Type == "refusal"
	}
	body := final.body()
	if body == "" || final.Type != typeMessage && final.Type != typeCall {
		return
	}
	if rest, ok := strings.CutPrefix(body, string(item.received)); ok {
		s.extend(item, rest)
	}
	item.received = []byte(body)
}

func (s *responseStream) end(e *event, finish string) {
	u := e.Response.Usage
	s.finish, s.usage = finish, model.Usage{Input: u.Input, Output: u.Output, Cached: u.Details.Cached}
	// The last event repeats the whole output, which makes up for a server that leaves out items' own events.
	streamed := len(s.items) > 0
	for i, final := range e.Response.Output {
		if item := s.latest[i]; !streamed || item != nil && !item.done && item.Type == final.Type {
			s.complete(i, final)
		}
	}
}

func (s *responseStream) stop() model.Stop {
	switch {
	case s.refused, s.finish == "content_filter":
		return model.StopRefusal
	case s.finish == "max_output_tokens":
		return model.StopMaxTokens
	case s.finish != "completed":
		return model.Stop(s.finish)
	case s.calls > 0:
		return model.StopToolUse
	}
	return model.StopEnd
}

func (s *responseStream) reply(name string) (*model.Reply, error) {
	reply := &model.Reply{Stop: s.stop(), Usage: s.usage}
	var texts []string
	for i, item := range s.items {
		received := string(item.received)
		switch {
		case item.Type == typeMessage && received != "":
			texts = append(texts, received)
		case item.Type == typeCall:
			interrupted := item.Status == "incomplete" || s.finish != "completed" && i == len(s.items)-1
			reply.Calls = append(reply.Calls, model.Call{ID: item.CallID, Name: item.Name, Arguments: received, CutOff: api.CutOff(received, interrupted)})
		}
	}
	reply.Text = strings.Join(texts, paragraph)
	var err error
	reply.Native, err = newLayout(name, reply, s.items).encode()
	if err != nil {
		return nil, err
	}
	return reply, nil
}
