package script

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
)

// tokenBytes is how many bytes of text count as one token, as in the host's own estimates.
const tokenBytes = 4

// stream sends the reply r to onDelta a token at a time or, if r has no pace, a whole part at a time. Each
// token is due at a time counted from the start, so the delays of late timers do not add up.
func stream(ctx context.Context, r composition.ScriptedReply, onDelta func(model.Delta)) error {
	parts := []model.Delta{{Kind: model.DeltaThinking, Text: r.Thinking}, {Kind: model.DeltaText, Text: r.Text}}
	for i, c := range r.Calls {
		parts = append(parts, model.Delta{Kind: model.DeltaArguments, Text: c.Arguments, Call: i, Name: c.Tool})
	}

	due := time.Now().Add(r.Delay)
	if err := waitUntil(ctx, due); err != nil {
		return err
	}
	for _, d := range parts {
		for rest := d.Text; rest != ""; rest = rest[len(d.Text):] {
			d.Text = rest
			if r.Pace > 0 {
				d.Text = firstToken(rest)
				due = due.Add(time.Second / time.Duration(r.Pace))
			}
			if err := waitUntil(ctx, due); err != nil {
				return err
			}
			onDelta(d)
		}
	}
	return nil
}

func firstToken(s string) string {
	end := min(tokenBytes, len(s))
	for end < len(s) && !utf8.RuneStart(s[end]) {
		end++
	}
	return s[:end]
}

func waitUntil(ctx context.Context, due time.Time) error {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
