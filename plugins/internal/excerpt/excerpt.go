// Package excerpt cuts text for a builtin package's results. The host masks only whole secrets, so
// text that it has not masked yet is cut here, where the host is shown both sides of the cut.
package excerpt

import (
	"context"
	"fmt"

	"github.com/frockhost/frockhost/internal/bridge"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

var invoke = bridge.Get[sdk.Plugin, sdk.Result]().Invoke

// A Cutter takes the excerpts of one call. The zero value is ready. It asks the host for the margin at
// its first use, and for nothing more if the host has no secrets. It is not safe for concurrent use.
type Cutter struct {
	margin *wire.MaskMargin // nil until the host has been asked
	err    error            // of asking
}

// Margin returns how many bytes [Cutter.Cut] needs on each side of an excerpt. If the host cannot be
// asked, it returns zero, and Cut returns the error.
func (c *Cutter) Margin(ctx context.Context) int {
	if c.margin == nil {
		c.margin = &wire.MaskMargin{}
		c.err = invoke(ctx, wire.MethodMaskMargin, &wire.Empty{}, c.margin)
	}
	return int(c.margin.GetBytes())
}

// Cut returns text[from:to] with a mask in place of each secret that lies in it, wholly or in part.
// text must go on for [Cutter.Margin] bytes on each side, or to the end of what it was taken from.
func (c *Cutter) Cut(ctx context.Context, text []byte, from, to int) ([]byte, error) {
	margin := c.Margin(ctx)
	reply, err := &wire.Excerpt{Text: text[from:to]}, c.err
	if margin > 0 {
		start, end := max(from-margin, 0), min(to+margin, len(text))
		reply = &wire.Excerpt{}
		err = invoke(ctx, wire.MethodMaskExcerpt, &wire.ExcerptRequest{Text: text[start:end], From: int64(from - start), To: int64(to - start)}, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("have the host mask an excerpt: %w", err)
	}
	return reply.GetText(), nil
}
