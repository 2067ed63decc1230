package sdktest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestModel(t *testing.T) {
	type article struct {
		Text string `json:"text"`
	}
	p := sdk.New("titles", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "suggest_title", ReadOnly: true}, func(ctx context.Context, in article) (string, error) {
		reply, err := sdk.Complete(ctx, sdk.Prompt{System: "Reply with a title.", Text: in.Text, MaxTokens: 50})
		if err != nil {
			return "", err
		}
		return reply.Text, nil
	})

	model := sdktest.Model(func(p sdk.Prompt) (sdk.Completion, error) {
		if p != (sdk.Prompt{System: "Reply with a title.", Text: "Tea is good.", MaxTokens: 50}) {
			return sdk.Completion{}, errors.New("overloaded")
		}
		return sdk.Completion{Text: "On tea"}, nil
	})
	h := sdktest.New(t, p, &sdktest.Options{Bindings: []sdktest.Binding{model}})
	if res := h.Call("suggest_title", article{"Tea is good."}); res.IsError || res.Content != "On tea" {
		t.Errorf("got %+v, want the model's reply", res)
	}
	if res := h.Call("suggest_title", article{"Coffee is not."}); !res.IsError || res.Content != "overloaded" {
		t.Errorf("got %+v, want the model's error", res)
	}
}
