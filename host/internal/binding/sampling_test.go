package binding_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

func TestSamplingUsesTheRunsModelAndBudget(t *testing.T) {
	h, m := start(t, granted+withFake)
	run := h.Run(&host.RunOptions{Tools: []host.LocalTool{{
		Tool: sdk.Tool{Name: "sample"},
		Handler: func(ctx context.Context, params json.RawMessage) (*sdk.Result, error) {
			answer, err := host.Sample(ctx, host.Message{Package: "a", Method: "sampling/createMessage", Params: params})
			return &sdk.Result{Content: string(answer)}, err
		},
	}}})
	const asks = `"messages":[{"role":"user","content":{"type":"text","text":"a question"}}]`
	for params, why := range map[string]string{
		`{}`:                          "begin with a user's message",
		`{"messages":1}`:              "malformed",
		`{"tools":[{}],` + asks + `}`: "does not sample with tools",
		`{"messages":[{"role":"user","content":[{"type":"image"}]}]}`: `only text, not "image"`,
		`{"messages":[{"role":"user"},{"role":"tool"}]}`:              `the role "tool"`,
	} {
		run.Call("sample", params).Fails(sdk.KindRecoverable, why)
	}
	for range 4 {
		run.Call("sample", `{"systemPrompt":"Be brief.","maxTokens":5000,`+asks+`}`).
			Is(`{"role":"assistant","content":{"type":"text","text":"an answer"},"model":"x","stopReason":"endTurn"}`)
	}
	run.Call("sample", `{`+asks+`}`).Fails(sdk.KindRecoverable, "agent.tokenBudget")
	if got := m.Requests(); len(got) != 4 || got[0].MaxTokens != 200 || got[0].System != "Be brief." {
		t.Errorf("the model was asked %+v", got)
	}
}
