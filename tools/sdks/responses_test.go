package sdks_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/frockhost/frockhost/host/model/fakeapi"
)

func TestTheSDKTalksToTheResponsesFake(t *testing.T) {
	fake := fakeapi.Start(t, fakeapi.Responses, script(), fakeapi.Options{Key: "key"})
	service := responses.NewResponseService(option.WithBaseURL(fake.URL), option.WithAPIKey("key"), option.WithMaxRetries(0))
	req := responses.ResponseNewParams{
		Model: "gpt-6", Store: param.NewOpt(false), Instructions: param.NewOpt("Be brief."), MaxOutputTokens: param.NewOpt[int64](99),
		Include:   []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
		Reasoning: shared.ReasoningParam{Effort: shared.ReasoningEffortHigh, Summary: shared.ReasoningSummaryAuto},
		Tools:     []responses.ToolUnionParam{responses.ToolParamOfFunction("add", map[string]any{"type": "object", "properties": struct{}{}}, false)},
	}
	input := &req.Input.OfInputItemList
	*input = append(*input, responses.ResponseInputItemParamOfMessage("Add.", responses.EasyInputMessageRoleUser))
	ask := func() (types []string, last responses.Response) {
		events, err := read(t, service.NewStreaming(t.Context(), req))
		must(t, err)
		for i, e := range events {
			types, last = append(types, strings.TrimPrefix(e.Type, "response.")), e.Response
			equal(t, []string{fmt.Sprint(e.SequenceNumber)}, fmt.Sprint(i))
		}
		return slices.Compact(types), last
	}

	types, reply := ask()
	equal(t, types, "created", "in_progress",
		"output_item.added", "reasoning_summary_part.added", "reasoning_summary_text.delta", "reasoning_summary_text.done", "reasoning_summary_part.done", "output_item.done",
		"output_item.added", "content_part.added", "output_text.delta", "output_text.done", "content_part.done", "output_item.done",
		"output_item.added", "function_call_arguments.delta", "function_call_arguments.done", "output_item.done", "completed")
	reasoning, message, call := reply.Output[0].AsReasoning().ToParam(), reply.Output[1].AsMessage().ToParam(), reply.Output[2].AsFunctionCall()
	equal(t, []string{reply.OutputText(), call.Name, call.Arguments}, "I will add them.", "add", arguments)

	sent, output := call.ToParam(), responses.ResponseInputItemFunctionCallOutputParam{CallID: param.NewOpt(call.CallID)}
	output.Output.OfString = param.NewOpt("3")
	*input = append(*input, responses.ResponseInputParam{{OfReasoning: &reasoning}, {OfOutputMessage: &message}, {OfFunctionCall: &sent}, {OfFunctionCallOutput: &output}}...)
	for _, want := range []string{"incomplete max_output_tokens", "incomplete content_filter", "failed broken"} {
		_, reply = ask()
		equal(t, []string{string(reply.Status) + " " + reply.IncompleteDetails.Reason + reply.Error.Message}, want)
	}
}

func TestFaultsAreFound(t *testing.T) {
	for event, want := range map[string][]string{
		`{"type":"response.function_call_arguments.delta","delta":"","output_index":{},"sequence_number":1,"more":1}`: {
			"e.more is unknown", "e.ItemID is missing", "e.OutputIndex is invalid",
		},
		`{"type":"response.output_item.done","output_index":0,"sequence_number":1,"item":{"type":"novel"}}`: {"e.Item is of an unknown type"},
	} {
		var parsed responses.ResponseStreamEventUnion
		must(t, json.Unmarshal([]byte(event), &parsed))
		equal(t, faults("e", reflect.ValueOf(parsed)), want...)
	}
}
