package guest

import (
	"context"
	"fmt"

	"github.com/frockhost/frockhost/internal/wire"
)

// A Cutter takes excerpts of text for one call of a builtin package. The host masks only whole secrets in
// a result, so a plain cut could leave half of one in the clear. A Cutter shows the host both sides of each
// cut. If the host has no secrets, a Cutter makes one request in all.
//
// The zero value is ready. A Cutter is not safe for concurrent use.
type Cutter struct {
	// margin says how many bytes the host must see on each side of a cut. It is nil until the host has been asked.
	margin *wire.MaskMargin
	err    error // err is the error of the request that fetched margin.
}

// Margin returns how many bytes [Cutter.Cut] needs on each side of an excerpt. If the host cannot be
// asked, it returns zero, and Cut returns the error.
func (c *Cutter) Margin(ctx context.Context) int {
	if c.margin == nil {
		c.margin = &wire.MaskMargin{}
		c.err = Invoke(ctx, wire.MethodMaskMargin, &wire.Empty{}, c.margin)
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
		err = Invoke(ctx, wire.MethodMaskExcerpt, &wire.ExcerptRequest{Text: text[start:end], From: int64(from - start), To: int64(to - start)}, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("have the host mask an excerpt: %w", err)
	}
	return reply.GetText(), nil
}
