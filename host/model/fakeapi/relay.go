package fakeapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/model"
)

// A part is a stretch of a reply's thinking or text, or one call.
type part struct {
	kind     model.DeltaKind
	index    int // index is the part's place among the reply's parts.
	call     int // call is a call's place among the reply's calls.
	id, name string
	text     strings.Builder
}

// An encoder writes a reply in one API's events. Between begin and either end or fail, it is given one part at a
// time: open, extend for each piece, and close.
type encoder interface {
	begin()
	open(p *part)
	extend(p *part, piece string)
	close(p *part)
	end(stop model.Stop, usage model.Usage)
	fail(e *Error)
}

// An output is the stream of server-sent events that answers one request.
type output struct {
	w           http.ResponseWriter
	serial      int // serial tells the ids in this reply from those in the fake's other replies.
	inputTokens int
}

// event sends an event, which has no name if name is empty.
func (o *output) event(name string, data []byte) {
	if name != "" {
		fmt.Fprintf(o.w, "event: %s\n", name)
	}
	fmt.Fprintf(o.w, "data: %s\n\n", data)
}

// A relay passes what the model writes to an encoder.
type relay struct {
	server  *Server
	out     *output
	encoder encoder

	begun   bool
	current *part
	parts   int
	written int
	// text and arguments count the bytes that the model has streamed of its text and of each call.
	text      int
	arguments map[int]int
}

func (r *relay) run(ctx context.Context, req *model.Request) {
	r.arguments = map[int]int{}
	reply, err := r.ask(ctx, req)
	switch {
	case err != nil && !r.begun:
		asError(err).send(r.out.w, r.server.api)
	case err != nil:
		r.encoder.fail(asError(err))
	default:
		r.finish(ctx, reply)
	}
}

func (r *relay) ask(ctx context.Context, req *model.Request) (*model.Reply, error) {
	if req.MaxTokens > 0 && req.MaxTokens <= r.server.opts.ThinkingTokens {
		r.write(ctx, model.Delta{Kind: model.DeltaThinking, Text: "There is much to think of"}, "")
		return &model.Reply{Stop: model.StopMaxTokens, Usage: model.Usage{Output: req.MaxTokens}}, nil
	}
	return r.server.model.Stream(ctx, req, func(d model.Delta) {
		if d.Text != "" && d.Kind != model.DeltaRestart {
			r.write(ctx, d, "")
		}
	})
}

// finish sends what the model has not streamed of its reply, and ends the stream.
func (r *relay) finish(ctx context.Context, reply *model.Reply) {
	r.begin()
	if r.text < len(reply.Text) {
		r.write(ctx, model.Delta{Kind: model.DeltaText, Text: reply.Text[r.text:]}, "")
	}
	stop := model.StopEnd
	for i, c := range reply.Calls {
		stop = model.StopToolUse
		if sent, begun := r.arguments[i]; !begun || sent < len(c.Arguments) {
			r.write(ctx, model.Delta{Kind: model.DeltaArguments, Text: c.Arguments[sent:], Call: i, Name: c.Name}, c.ID)
		}
	}
	r.closePart()
	if ctx.Err() == nil {
		r.server.countReply()
	}
	usage := reply.Usage
	usage.Input, usage.Output = cmp.Or(usage.Input, r.out.inputTokens), cmp.Or(usage.Output, 1+r.written/4)
	r.encoder.end(cmp.Or(reply.Stop, stop), usage)
}

func (r *relay) begin() {
	if !r.begun {
		r.begun = true
		r.out.w.Header().Set("Content-Type", "text/event-stream")
		r.encoder.begin()
	}
}

// write sends a delta. If the delta begins a call, the call gets the given id, or a new one if that is empty.
func (r *relay) write(ctx context.Context, d model.Delta, id string) {
	r.begin()
	if r.parts == 0 && r.server.opts.Think && d.Kind != model.DeltaThinking {
		r.write(ctx, model.Delta{Kind: model.DeltaThinking, Text: fmt.Sprintf("This is thought %d.", r.out.serial)}, "")
	}
	if p := r.current; p == nil || p.kind != d.Kind || p.call != d.Call {
		r.closePart()
		r.current = &part{kind: d.Kind, index: r.parts, call: d.Call, name: d.Name, id: cmp.Or(id, fmt.Sprintf("call_%d_%d", r.out.serial, d.Call))}
		r.parts++
		r.encoder.open(r.current)
	}
	switch d.Kind {
	case model.DeltaText:
		r.text += len(d.Text)
	case model.DeltaArguments:
		r.arguments[d.Call] += len(d.Text)
	}
	for rest := d.Text; rest != ""; {
		hold, n := r.server.takeHold(r.current.text.String(), rest)
		r.extend(rest[:n])
		rest = rest[n:]
		if hold != nil {
			hold.wait(ctx)
		}
	}
}

// extend sends text in a few pieces, as a model would, and flushes the stream.
func (r *relay) extend(text string) {
	r.written += len(text)
	for size := max(10, len(text)/8); text != ""; {
		n := min(size, len(text))
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		r.current.text.WriteString(text[:n])
		r.encoder.extend(r.current, text[:n])
		text = text[n:]
	}
	r.out.w.(http.Flusher).Flush()
}

func (r *relay) closePart() {
	if r.current != nil {
		r.encoder.close(r.current)
		r.current = nil
	}
}
