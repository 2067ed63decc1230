package pipeline

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/sdk"
)

// Finish is the last stage. res is either the refusal of [Call.Check] or the tool's result. Finish passes
// a tool's result through the tools/post-execute hooks, and logs and returns what the caller may see.
func (c *Call) Finish(ctx context.Context, res *sdk.Result) *sdk.Result {
	switch c.progress {
	case requested:
		if c.req.Repeats { // A plain refusal would claim that nothing has happened, but the call ran before.
			res = OutcomeUnknown(c.req.Name, fmt.Errorf("the host was stopped, and then %s", res.Content), nil)
		}
		maskResult(res, c.pipeline.Vault.With()) // A refusal may quote the cause that the caller gave for leaving.
	case started:
		res = c.review(ctx, res)
	case unlogged, abandoned: // The result holds only the host's own words, so no hook needs to see it.
	}
	leftOpen := c.progress >= started && c.req.LeaveOpen != nil && c.req.LeaveOpen()
	if c.progress != unlogged && !leftOpen {
		c.mode.logResult(ctx, c, res)
		c.storeIfLarge(ctx, res)
	}
	c.traceEnd(res)
	return res
}

// review returns what the tools/post-execute hooks leave of a result. If they cannot finish, the result is withheld.
func (c *Call) review(ctx context.Context, res *sdk.Result) *sdk.Result {
	room, err := c.awaitRoom(ctx, res)
	if err != nil {
		return c.withheld(err)
	}
	defer room.Release()
	if len(c.pipeline.Hooks[postExecute.Name]) == 0 {
		return res
	}
	res, err = raise(ctx, c, postExecute, res)
	if err != nil {
		return c.withheld(err)
	}
	// Most redactors look only at a result's content, but a model reads text attachments too. So each text
	// attachment also passes the hooks as a result of its own.
	for i, a := range res.Attachments {
		if !readable(a) {
			continue
		}
		text, err := raise(ctx, c, postExecute, &sdk.Result{Content: string(a.Data)})
		if err != nil {
			return c.withheld(err)
		} else if text.IsError {
			return text
		}
		if text.Content != string(a.Data) {
			res.Attachments[i].Data, res.MCP = []byte(text.Content), nil
		}
	}
	if err := c.reviewOriginal(ctx, res); err != nil {
		return c.withheld(err)
	}
	return res
}

// readable reports whether an attachment is text that a client or a model could read, such as Markdown or SVG.
func readable(a sdk.Attachment) bool {
	media := strings.HasPrefix(a.MediaType, "image/") || strings.HasPrefix(a.MediaType, "audio/")
	return len(a.Data) > 0 && utf8.Valid(a.Data) && (!media || strings.HasSuffix(a.MediaType, "+xml"))
}

// withheld returns what the caller gets if the tool has run, but err keeps its result from being reviewed.
func (c *Call) withheld(err error) *sdk.Result {
	res := stopped(err, c.req.Name+" was run, but its result is withheld")
	if res.ErrorKind != sdk.KindHookFailed && !c.tool.safeToRepeat() {
		res.ErrorKind = sdk.KindOutcomeUnknown // A timeout or an interrupt would say that the call is safe to repeat.
	}
	return res
}

// awaitRoom waits until the MCP server that the call came through has memory to spare for res. The room of
// a client's own call is kept until the result has been sent. That of a nested call is returned, for the
// caller to release.
func (c *Call) awaitRoom(ctx context.Context, res *sdk.Result) (*inflight.Room, error) {
	ticket := inflight.TicketOf(ctx)
	// The call that a hook is about may already hold room, so a call by that hook could deadlock if it waited.
	if ticket == nil || c.beneathHook() {
		return nil, nil
	}
	room, err := ticket.AwaitRoom(ctx, res)
	if err != nil || c.from != nil {
		return room, err
	}
	ticket.Keep(room)
	return nil, nil
}

func (c *Call) beneathHook() bool {
	for s := c.from; s != nil; s = s.owner.from {
		if s.hook != nil {
			return true
		}
	}
	return false
}

// storeIfLarge stores the events of a large call while the call still counts against the MCP server's
// memory. Otherwise such events would pile up in the log's buffers, and delay every small call.
func (c *Call) storeIfLarge(ctx context.Context, res *sdk.Result) {
	if len(c.req.Arguments)+sizeOf(res) > inflight.Large && inflight.TicketOf(ctx) != nil {
		_ = c.pipeline.Journal.Flush(ctx) // The journal keeps trying, and refuses calls once it is too far behind.
	}
}
