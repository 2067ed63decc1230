//go:build allsdks

package sdks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/frockhost/frockhost/host/model/fakeapi"
)

func failedWith(t *testing.T, err error, message string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), message) {
		t.Errorf("got %v, want an error with %q", err, message)
	}
}

func TestTheSDKTalksToTheChatFake(t *testing.T) {
	fake := fakeapi.Start(t, fakeapi.Chat, script(), fakeapi.Options{Key: "key"})
	service := openai.NewChatCompletionService(option.WithBaseURL(fake.URL), option.WithAPIKey("key"), option.WithMaxRetries(0))
	req := openai.ChatCompletionNewParams{
		Model: "gpt-5", Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Be brief."), openai.UserMessage("Add.")},
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
		Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: "add", Parameters: openai.FunctionParameters{"type": "object", "properties": struct{}{}},
		})},
	}
	ask := func() openai.ChatCompletionChoice {
		chunks, err := read(t, service.NewStreaming(t.Context(), req))
		must(t, err)
		var whole openai.ChatCompletionAccumulator
		for _, c := range chunks {
			whole.AddChunk(c)
		}
		return whole.Choices[0]
	}

	reply := ask().Message
	call := reply.ToolCalls[0]
	equal(t, []string{reply.Content, call.Function.Name, call.Function.Arguments}, "I will add them.", "add", arguments)
	req.Messages = append(req.Messages, reply.ToParam(), openai.ToolMessage("3", call.ID))
	equal(t, []string{ask().FinishReason, ask().FinishReason}, "length", "content_filter")
	_, err := read(t, service.NewStreaming(t.Context(), req))
	failedWith(t, err, "broken")
}

func TestTheSDKTalksToTheMessagesFake(t *testing.T) {
	fake := fakeapi.Start(t, fakeapi.Anthropic, script(), fakeapi.Options{Key: "key"})
	service := anthropic.NewMessageService(anthropicoption.WithBaseURL(fake.URL), anthropicoption.WithAPIKey("key"), anthropicoption.WithMaxRetries(0))
	req := anthropic.MessageNewParams{
		Model: "claude", MaxTokens: 99, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Add."))},
		Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
			Name: "add", InputSchema: anthropic.ToolInputSchemaParam{Properties: struct{}{}}, EagerInputStreaming: anthropic.Bool(true),
		}}},
	}
	ask := func() (whole anthropic.Message) {
		events, err := read(t, service.NewStreaming(t.Context(), req))
		must(t, err)
		for _, e := range events {
			must(t, whole.Accumulate(e))
		}
		return whole
	}

	reply := ask()
	call := reply.Content[2]
	equal(t, []string{reply.Content[0].Thinking, reply.Content[1].Text, call.Name, string(call.Input)}, "Let me add those up.", "I will add them.", "add", arguments)
	req.Messages = append(req.Messages, reply.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(call.ID, "3", false)))
	equal(t, []string{string(ask().StopReason), ask().StopDetails.Explanation}, "max_tokens", fakeapi.RefusalExplanation)
	_, err := read(t, service.NewStreaming(t.Context(), req))
	failedWith(t, err, "broken")
}
