package sdktest

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A Model fakes the model binding with a function, which may be called concurrently.
type Model func(sdk.Prompt) (sdk.Completion, error)

func (Model) name() string { return "model" }

func (m Model) serve(_ context.Context, _ string, req *wire.Request) (proto.Message, error) {
	var p wire.Prompt
	if err := req.Decode(&p); err != nil {
		return nil, err
	}
	c, err := m(sdk.Prompt{System: string(p.GetSystem()), Text: string(p.GetText()), MaxTokens: int(p.GetMaxTokens())})
	return &wire.Completion{Text: []byte(c.Text), CutOff: c.CutOff, Refused: c.Refused, Tokens: int64(c.Tokens)}, err
}
