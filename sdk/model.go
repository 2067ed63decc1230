package sdk

import (
	"context"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Prompt is a question for the composition's model, which sees nothing else and has no tools.
type Prompt struct {
	System string
	Text   string
	// MaxTokens limits the reply's length further than the composition does. Zero adds no limit.
	MaxTokens int
}

// A Completion is the model's answer to a [Prompt].
type Completion struct {
	Text string
	// CutOff says that the reply reached the bound on its length, and Refused that the model declined.
	CutOff, Refused bool
	// Tokens is how many tokens the prompt and the reply used. They count against the run's token limit.
	Tokens int
}

// Complete asks the composition's model. It needs the `model` permission, and works during a read-only call. If the
// composition names no model, the error is an [ErrUnavailable]. Once the run has reached its token limit, or this
// call its limit on sub-requests to the host, the error is an [ErrDenied].
func Complete(ctx context.Context, p Prompt) (*Completion, error) {
	var c wire.Completion
	req := &wire.Prompt{System: []byte(p.System), Text: []byte(p.Text), MaxTokens: int64(p.MaxTokens)}
	if err := guest.Invoke(ctx, wire.MethodModelComplete, req, &c); err != nil {
		return nil, err
	}
	return &Completion{Text: string(c.GetText()), CutOff: c.GetCutOff(), Refused: c.GetRefused(), Tokens: int(c.GetTokens())}, nil
}
