package anthropic_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	mt "github.com/frockhost/frockhost/host/model/internal/modeltest"
	"github.com/frockhost/frockhost/sdk"
)

// A conversation is a request that grows by each reply of a fake model, which thinks and then calls a tool.
type conversation struct {
	model.Request
	fake     *fakeapi.Server
	provider model.Provider
	// refuse, if it is set, is the message with which the next request is refused.
	refuse string
}

func converse(t *testing.T, config model.Config) *conversation {
	t.Helper()
	c := &conversation{Request: model.Request{Tools: mt.Tools, Streamed: []string{"add"}, Messages: []model.Message{mt.User("Hi")}}}
	c.fake = fakeapi.Start(t, fakeapi.Anthropic, fakeapi.ScriptFunc(func(*model.Request) fakeapi.Reply {
		if c.refuse != "" {
			return fakeapi.Reply{Err: &fakeapi.Error{Message: c.refuse}}
		}
		return fakeapi.Reply{Thinking: "Hm.", Calls: []model.Call{{Name: "add", Arguments: "{}"}}}
	}), fakeapi.Options{})
	config.Name, config.BaseURL = "m", c.fake.URL
	var err error
	c.provider, err = anthropic.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// step sends the conversation, and returns the last body that the fake has received and the failure, if any.
func (c *conversation) step(t *testing.T) (sent string, failure *model.Error) {
	t.Helper()
	reply, err := c.provider.Stream(t.Context(), &c.Request, func(model.Delta) {})
	failure, failed := errors.AsType[*model.Error](err)
	if err == nil {
		c.Messages = append(c.Messages, mt.Step(reply, &sdk.Result{Content: "1"})...)
	} else if !failed {
		t.Fatal(err)
	}
	requests := c.fake.Requests()
	return requests[len(requests)-1].Body, failure
}

// succeed is step, for a request that the fake must accept.
func (c *conversation) succeed(t *testing.T) {
	t.Helper()
	if _, failure := c.step(t); failure != nil {
		t.Fatal(failure)
	}
}

func TestStaleThinkingIsLeftOutAndLaterThinkingIsKept(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*conversation)
		valid  int // valid is how many of the three blocks from before the change still hold.
	}{
		"nothing":          {func(*conversation) {}, 3},
		"the last step":    {func(c *conversation) { c.Messages = c.Messages[:5] }, 2},
		"a result":         {func(c *conversation) { c.Messages[4].Result = &sdk.Result{Content: "cut"} }, 2},
		"the first step":   {func(c *conversation) { c.Messages = slices.Delete(c.Messages, 1, 3) }, 0},
		"the system":       {func(c *conversation) { c.System = "Be brief." }, 0},
		"the tools":        {func(c *conversation) { c.Tools = append(slices.Clip(c.Tools), hosttest.Tool("more")) }, 0},
		"a tool's options": {func(c *conversation) { c.Streamed = nil }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := converse(t, model.Config{})
			for range 3 {
				c.succeed(t)
			}
			tc.change(c)
			for later := range 3 {
				sent, failure := c.step(t)
				if got := strings.Count(sent, `"signature"`); failure != nil || got != tc.valid+later {
					t.Fatalf("%d blocks were sent, want %d: %v", got, tc.valid+later, failure)
				}
			}
		})
	}
}

func TestStaleThinkingIsRefusedIfItIsSent(t *testing.T) {
	c := converse(t, model.Config{})
	c.succeed(t)
	c.System, c.Mends = "Be brief.", model.Mends{{Name: "keep_stale_thinking"}}
	if _, failure := c.step(t); failure == nil || failure.Kind != model.BadReplay {
		t.Errorf("got %v", failure)
	}
}

func TestARefusalNamesTheMendThatAnswersIt(t *testing.T) {
	const overWindow = "input length and `max_tokens` exceed context limit: "
	for _, tc := range []struct{ refusal, before, after string }{
		{"max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens for m", `"max_tokens":64000`, `"max_tokens":32000`},
		{overWindow + "140000 + 64000 > 200000, decrease input length or `max_tokens`", `"max_tokens":64000`, `"max_tokens":15000`},
		{overWindow + "190000 + 64000 > 200000", `"max_tokens":64000`, `"max_tokens":8192`},
		{"This model's maximum context length is 131072 tokens. However, you requested 135072 tokens (71072 in the messages, 64000 in the completion)", `"max_tokens":64000`, `"max_tokens":15000`},
		{"Invalid max_tokens value, the valid range is [1, 8192]", `"max_tokens":64000`, `"max_tokens":8192`},
		{"tools.0.custom.eager_input_streaming: Extra inputs are not permitted", `"eager_input_streaming":true`, `"name":"add"`},
		{"This model does not support the effort parameter.", `"output_config":{"effort":"high"}`, `"model":"m"`},
		{"The `content[].thinking` in the thinking mode must be passed back to the API.", `"role":"assistant","content":[{"type":"tool_use"`, `"signature"`},
	} {
		t.Run(tc.refusal, func(t *testing.T) {
			c := converse(t, model.Config{Effort: "high"})
			c.succeed(t)
			c.System, c.refuse = "This makes the thinking stale.", tc.refusal
			sent, failure := c.step(t)
			hosttest.Contains(t, sent, tc.before)
			c.refuse, c.Mends = "", model.Mends{failure.Mend}
			sent, _ = c.step(t)
			hosttest.Contains(t, sent, tc.after)
			mt.Equal(t, strings.Contains(sent, tc.before), false)
		})
	}
}

func TestAWindowWithNoRoomForAReplyIsLeftToCompaction(t *testing.T) {
	c := converse(t, model.Config{})
	c.refuse = "input length and `max_tokens` exceed context limit: 199000 + 64000 > 200000"
	if _, failure := c.step(t); failure.Kind != model.TooLong || failure.Mend.Name != "" {
		t.Errorf("got %+v", *failure)
	}
}

func TestAServerThatRefusesTheVersionGetsTheOldOne(t *testing.T) {
	c := converse(t, model.Config{})
	c.refuse = `anthropic-version: "2026-10-21" is not a valid version`
	_, failure := c.step(t)
	c.refuse, c.Mends = "", model.Mends{failure.Mend}
	c.succeed(t)
	mt.Equal(t, c.fake.Requests()[1].Header.Get("Anthropic-Version"), "2023-06-01")
}

func TestTheDefaultLimitFitsASmallWindow(t *testing.T) {
	sent, _ := converse(t, model.Config{ContextWindow: 32_000}).step(t)
	hosttest.Contains(t, sent, `"max_tokens":16000`)
}

func TestAnEffortThatTheAPILacksIsAnError(t *testing.T) {
	if _, err := anthropic.New(model.Config{Name: "m", APIKey: "k", Effort: "none"}); err == nil || !strings.Contains(err.Error(), "the least is low") {
		t.Errorf("got %v", err)
	}
}

func TestALimitThatAFullWindowCalledForSparesAShorterRequest(t *testing.T) {
	c := converse(t, model.Config{})
	c.succeed(t)
	c.refuse = "input length and `max_tokens` exceed context limit: 140000 + 64000 > 200000"
	_, failure := c.step(t)
	c.refuse, c.Mends = "", model.Mends{failure.Mend}
	for range 2 {
		sent, _ := c.step(t)
		hosttest.Contains(t, sent, `"max_tokens":15000`)
	}
	c.Messages = c.Messages[:1]
	sent, _ := c.step(t)
	hosttest.Contains(t, sent, `"max_tokens":64000`)
}

func TestTheUserIsToldThatARefusedEffortIsLeftOut(t *testing.T) {
	c := converse(t, model.Config{Effort: "high"})
	c.refuse = "This model does not support the effort parameter."
	_, failure := c.step(t)
	hosttest.Contains(t, failure.Message, "agent.model.effort is left out")
}

func TestTheLengthOfASecretIsNotKept(t *testing.T) {
	fake := fakeapi.Start(t, fakeapi.Anthropic, fakeapi.ScriptFunc(func(*model.Request) fakeapi.Reply {
		return fakeapi.Reply{Thinking: "Hm.", Text: "It is tulip."}
	}), fakeapi.Options{})
	for secret, kept := range map[string]bool{"absent": true, "tulip": false} {
		provider, err := anthropic.New(model.Config{Name: "m", BaseURL: fake.URL, Mask: strings.NewReplacer(secret, "[secret:s]").Replace})
		if err != nil {
			t.Fatal(err)
		}
		c := &conversation{Request: model.Request{Messages: []model.Message{mt.User("Hi")}}, fake: fake, provider: provider}
		c.succeed(t)
		mt.Equal(t, strings.Contains(string(c.Messages[1].Native.Data), `"bytes"`), kept)
		c.Messages = append(c.Messages, mt.User("More"))
		if sent, failure := c.step(t); failure != nil || !strings.Contains(sent, "Hm.") || !strings.Contains(sent, "It is tulip.") {
			t.Errorf("the reply went back as %s, with the failure %v", sent, failure)
		}
	}
}
