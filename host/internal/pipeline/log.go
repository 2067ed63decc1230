package pipeline

import (
	"context"
	"slices"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// maxLogged keeps an event within the store's size limit, even if JSON escapes every byte.
const maxLogged = 4 << 20

// request returns the event that records the request. parsed says whether args could be read as JSON.
func (c *Call) request(args schema.Value, parsed bool) journal.ToolRequested {
	m := c.callerMasker()
	e := journal.ToolRequested{CallID: c.req.ID, By: c.by, Tool: text.Cut(m.Mask(c.req.Name), 256)}
	if c.from != nil {
		e.ParentID = c.from.call.ID
	} else {
		e.Generation = c.req.Caller.Generation
	}
	if parsed && !m.Holds(args.JSON()) {
		e.Arguments = args.JSON()
	} else {
		e.RawArguments = text.Cut(m.Mask(string(c.req.Arguments)), maxLogged)
	}
	return e
}

// completion returns the event that records the result, as far as the log may hold it.
func (c *Call) completion(res *sdk.Result) journal.ToolCompleted {
	e := journal.ToolCompleted{CallID: c.req.ID, Result: res}
	if c.madeByRedactor() {
		e.Result = &sdk.Result{Content: "[not logged: the hook that made this call has not seen its result]", IsError: res.IsError, ErrorKind: res.ErrorKind}
	} else if sizeOf(res) > maxLogged {
		content := text.Cut(res.Content, maxLogged)
		e.Truncated = true
		e.Result = &sdk.Result{Content: content, IsError: res.IsError, ErrorKind: res.ErrorKind, IsJSON: res.IsJSON && content == res.Content}
	}
	return e
}

// madeByRedactor reports whether the call comes from a tools/post-execute hook that would have seen the
// call's result, but for the rule that a hook does not see its own calls.
func (c *Call) madeByRedactor() bool {
	return c.from != nil && slices.Contains(c.pipeline.Hooks[postExecute.Name], c.from.hook) && c.from.hook.Sees(c.req.Name)
}

// notLogged returns the result of a call that may not start, because the log cannot be written.
func (c *Call) notLogged(ctx context.Context, err error) *sdk.Result {
	if ctx.Err() != nil {
		return stopped(context.Cause(ctx), c.req.Name+" did not run")
	}
	return sdk.ErrorResult(sdk.KindProviderFailure, "%.80s did not run, because it could not be logged: %v", c.req.Name, err)
}

func sizeOf(res *sdk.Result) int {
	size := len(res.Content)
	for _, a := range res.Attachments {
		size += len(a.Data)
	}
	return size
}
