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
	// Tokens is what the prompt and the reply took from the run's budget.
	Tokens int
}

// Complete asks the composition's model. It needs the `model` permission, and works during a read-only
// call. With no model, the error is an [ErrUnavailable]; once the run's tokens or the call's
// sub-requests are spent, an [ErrDenied].
func Complete(ctx context.Context, p Prompt) (*Completion, error) {
	var c wire.Completion
	req := &wire.Prompt{System: []byte(p.System), Text: []byte(p.Text), MaxTokens: int64(p.MaxTokens)}
	if err := guest.Invoke(ctx, wire.MethodModelComplete, req, &c); err != nil {
		return nil, err
	}
	return &Completion{Text: string(c.GetText()), CutOff: c.GetCutOff(), Refused: c.GetRefused(), Tokens: int(c.GetTokens())}, nil
}
