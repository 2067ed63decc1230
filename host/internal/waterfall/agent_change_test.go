package waterfall

import (
	"testing"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

func TestAChangeQuotesNothing(t *testing.T) {
	const secret = "hunter2"
	for want, got := range map[string]string{
		"1 to 2 inputs, 7 to 8 bytes":   PreStep.Change(sdk.PreStep{Inputs: []string{secret}}, sdk.PreStep{Inputs: []string{secret, "!"}}),
		"rejected the step":             PreStep.Change(sdk.PreStep{}, sdk.PreStep{Rejected: true, Reason: secret}),
		"0 to 1 sections, 0 to 7 bytes": SystemPrompt.Change(sdk.SystemPrompt{}, sdk.SystemPrompt{Sections: []sdk.Section{{Name: secret, Text: secret}}}),
		"1 to 0 tools, 7 to 0 bytes":    ToolExposure.Change(sdk.ToolExposure{Tools: []sdk.ExposedTool{{Description: secret}}}, sdk.ToolExposure{}),
		"1 to 0 messages, 7 to 0 bytes": MessageWindow.Change([]model.Message{{Message: sdk.Message{Result: &sdk.Result{Content: secret}}}}, nil),
		"the run goes on":               StepContinuation.Change(sdk.StepContinuation{}, sdk.StepContinuation{Continue: true, Message: secret}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
