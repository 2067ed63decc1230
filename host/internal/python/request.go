package python

import (
	"context"
	"encoding/json"

	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/sdk"
)

// A request is a cell's call of a tool. If it names no tool, it asks for the names of those that the cell can call.
type request struct {
	ID        int64           `json:"id"`
	Tool      *string         `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	// Whole says that the cell takes the result's attachments too.
	Whole bool `json:"whole"`
}

// A reply answers the request with the same ID.
type reply struct {
	ID    int64        `json:"id"`
	Tools script.Tools `json:"tools,omitzero"`
	// Content is the tool's value, which is the text of a JSON value if IsJSON is set. It is nil if the tool failed.
	Content     *string          `json:"content,omitzero"`
	IsJSON      bool             `json:"isJSON,omitzero"`
	Attachments []sdk.Attachment `json:"attachments,omitzero"`
	// Kind, if set, makes the call raise an error with Message.
	Kind    sdk.ErrorKind `json:"kind,omitzero"`
	Message string        `json:"message,omitzero"`
}

// answer serves one request. A cell that is being stopped gets no reply, so that none of its except blocks runs.
func (c *cell) answer(ctx context.Context, req *request) {
	r, err := c.replyTo(ctx, req)
	if err != nil && c.job.Speculative {
		c.stop()
	} else if err != nil {
		r = reply{Kind: script.KindOf(err), Message: err.Error()}
	}
	if ctx.Err() == nil {
		r.ID = req.ID
		c.write(r)
	}
}

// replyTo returns an error if the host refuses the request.
func (c *cell) replyTo(ctx context.Context, req *request) (reply, error) {
	tools, err := c.tools()
	if err != nil || req.Tool == nil {
		return reply{Tools: tools}, err
	}
	name := tools.Resolve(*req.Tool)
	result, err := sdk.CallTool(ctx, name, req.Arguments)
	if err != nil {
		return reply{}, err
	}
	r := reply{Attachments: result.Attachments}
	if result.IsError {
		r.Kind, r.Message = result.ErrorKind, tools.Failure(name, result)
		return r, nil
	}
	r.Content, r.IsJSON = &result.Content, result.IsJSON
	if req.Whole {
		return r, nil
	}
	if err := script.CheckValueAlone(ctx, &c.logs, name, "with_attachments(...)", result); err != nil {
		r.Kind, r.Message = sdk.KindRecoverable, err.Error()
	}
	return r, nil
}
