package main

import (
	"reflect"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func start(t *testing.T, c config) *sdktest.Host {
	return sdktest.New(t, newPlugin(), &sdktest.Options{Config: c})
}

func expect[E any](t *testing.T, got *E, err error, want E) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(*got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestShortcuts(t *testing.T) {
	h := start(t, config{Shortcuts: map[string]string{"/fix": "Mend this:"}})
	got, err := h.PreStep(sdk.PreStep{Inputs: []string{"/fix\nthe /fix page", "/fixture", " "}})
	expect(t, got, err, sdk.PreStep{Inputs: []string{"Mend this:\nthe /fix page", "/fixture", " "}})
}

func TestRules(t *testing.T) {
	got, err := start(t, config{Rules: []string{"Be brief."}}).SystemPrompt(sdk.SystemPrompt{})
	expect(t, got, err, sdk.SystemPrompt{Sections: []sdk.Section{{Name: "coach", Text: "House rules:\n- Be brief."}}})

	got, err = start(t, config{}).SystemPrompt(sdk.SystemPrompt{})
	expect(t, got, err, sdk.SystemPrompt{})
}

func TestRepeats(t *testing.T) {
	h := start(t, config{})
	for results, remark := range map[string]string{
		"": "", "aa": "", "abb": "", "aaab": "",
		"baaa": "You have made the same call to poll 3 times, with the same result. Try something else.",
	} {
		messages := []sdk.Message{{Role: sdk.RoleUser, Text: "go"}}
		for _, result := range results {
			messages = append(messages,
				sdk.Message{Role: sdk.RoleAssistant, Calls: []sdk.Call{{Name: "poll", Arguments: []byte("{}")}}},
				sdk.Message{Role: sdk.RoleTool, Result: &sdk.Result{Content: string(result)}})
		}
		got, err := h.MessageWindow(sdk.MessageWindow{Messages: messages})
		if remark != "" {
			messages = append(messages, sdk.Message{Role: sdk.RoleUser, Text: remark})
		}
		expect(t, got, err, sdk.MessageWindow{Messages: messages})
	}
}

func TestLookFirst(t *testing.T) {
	h := start(t, config{LookFirst: 1})
	tools := []sdk.ExposedTool{{Name: "read", ReadOnly: true}, {Name: "write"}}
	for step, shown := range []int{2, 1, 2} {
		got, err := h.At(sdk.Origin{Step: step}).ToolExposure(sdk.ToolExposure{Tools: tools})
		expect(t, got, err, sdk.ToolExposure{Tools: tools[:shown]})
	}
}

func TestEachRunIsReviewedOnce(t *testing.T) {
	h := start(t, config{Review: "Check it."})
	stop, goOn, review := sdk.StepContinuation{}, sdk.StepContinuation{Continue: true}, sdk.StepContinuation{Continue: true, Message: "Check it."}
	for _, step := range []struct {
		run      string
		ev, want sdk.StepContinuation
	}{{"a", goOn, goOn}, {"a", stop, review}, {"b", stop, review}, {"a", goOn, goOn}, {"a", stop, stop}} {
		got, err := h.At(sdk.Origin{Run: step.run}).StepContinuation(step.ev)
		expect(t, got, err, step.want)
	}
}
