package guest

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// AddPreview sets the function that says what a call to the named tool would do. The host asks only builtin:files
// for previews, so package sdk does not offer this.
func AddPreview[In any](p *Plugin, name string, preview func(context.Context, In) (*wire.Preview, error)) {
	p.previews[name] = func(ctx context.Context, arguments []byte) *wire.ToolResult {
		var in In
		if err := json.Unmarshal(arguments, &in); err != nil {
			return noPreview(err)
		}
		out, err := preview(ctx, in)
		if err != nil {
			return noPreview(err)
		}
		content, _ := text.JSON(out) // Encoding cannot fail on strings.
		return &wire.ToolResult{Content: content, IsJson: true}
	}
}

func noPreview(err error) *wire.ToolResult {
	return &wire.ToolResult{Content: fmt.Append(nil, err), IsError: true}
}
