package pipeline

import (
	"context"
	"encoding/json"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Previewer works out what a call would do to a file. A person approves the call on the strength of that, so only
// the host's own code may be a Previewer, and never a third party's.
type Previewer interface {
	Preview(context.Context, *wire.ToolCall) (*wire.Preview, error)
}

// An Edit is what a call would do to one file.
type Edit struct {
	// Before and After are the file's whole text, and they differ. New reports that the file does not exist yet.
	Before, After string
	New           bool
	// Arguments is a JSON object with each of the call's arguments that the texts do not stand for, such as the path.
	Arguments json.RawMessage
}

// preview returns the edit that the call would make, or nil if none can be shown. The package reads the file in a
// read-only scope of this call, so it sees just what the call itself would see.
func (c *Call) preview(ctx context.Context) *Edit {
	if c.tool.Previewer == nil {
		return nil
	}
	ctx, scope := c.enter(ctx, nil)
	scope.call.ReadOnly = true
	p, err := c.tool.Previewer.Preview(ctx, &wire.ToolCall{Origin: c.req.Caller.Origin(), Id: c.req.ID, Arguments: c.sent.GetArguments()})
	if err != nil || p.Before == p.After {
		return nil
	}
	// Masking would not do here. It could hide a change, and an edit within a secret would leave the rest unmasked.
	if m := c.toolMasker(); m.Holds([]byte(p.Before)) || m.Holds([]byte(p.After)) {
		return nil
	}
	var others map[string]json.RawMessage
	if json.Unmarshal(c.sent.GetArguments(), &others) != nil {
		return nil
	}
	for _, name := range p.Shows {
		delete(others, name)
	}
	arguments, _ := text.JSON(others) // Encoding cannot fail on what has just been decoded.
	return &Edit{Before: p.Before, After: p.After, New: p.New, Arguments: arguments}
}

// stillMakes reports whether the call would make the same edit now as when it was previewed.
func (c *Call) stillMakes(ctx context.Context, shown *Edit) bool {
	now := c.preview(ctx)
	return now != nil && now.Before == shown.Before && now.After == shown.After && now.New == shown.New
}
