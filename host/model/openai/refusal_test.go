package openai_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	mt "github.com/frockhost/frockhost/host/model/internal/modeltest"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/sdk"
)

var (
	sayDone = fakeapi.ScriptFunc(func(*model.Request) fakeapi.Reply { return fakeapi.Reply{Text: "done"} })
	callAdd = fakeapi.Reply{Calls: []model.Call{{Name: "add", Arguments: `{"n": 1}`}}}
)

func TestARefusalNamesTheMendThatTakesItsCauseAway(t *testing.T) {
	const chat, responses = fakeapi.Chat, fakeapi.Responses
	for _, tc := range []struct {
		protocol       fakeapi.API
		field, refusal string
	}{
		{chat, `"max_tokens"`, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."},
		{chat, `"image_url"`, "this model does not support image input"},
		{chat, `"reasoning_effort"`, "Unrecognized request argument supplied: reasoning_effort"},
		{chat, `"reasoning_effort"`, `"llama3" does not support thinking`},
		{responses, `"input_image"`, "Invalid content type. image_url is only supported by certain models."},
		{responses, `"effort"`, "Unsupported parameter: 'reasoning.effort' is not supported with this model."},
		{responses, `"effort"`, "Unsupported value: 'max' is not supported with the 'm' model. Supported values are: 'low' and 'high'."},
		{responses, `"summary"`, "Your organization must be verified to generate reasoning summaries."},
		{responses, `"include"`, "Encrypted content is not supported with this model."},
	} {
		t.Run(tc.refusal, func(t *testing.T) {
			refuse := fakeapi.Reply{Err: &fakeapi.Error{Message: tc.refusal}}
			s := fakeapi.Start(t, tc.protocol, fakeapi.Script(refuse, refuse), fakeapi.Options{})
			config := model.Config{BaseURL: s.URL, API: string(tc.protocol), Effort: "max"}
			req := mt.Next(hosttest.Use(model.Call{ID: "a", Name: "add"}), &sdk.Result{Attachments: []sdk.Attachment{screenshot(t)}})
			req.MaxTokens = 99
			_, _, failure := try(t, config, req)
			mt.Equal(t, strings.Contains(failure.Message, "agent.model.effort is left out"), strings.Contains(tc.field, "effort"))
			req.Mends = model.Mends{failure.Mend}
			_, _, failure = try(t, config, req)
			mt.Equal(t, failure.Mend, model.Mend{})
			for i, r := range s.Requests() {
				mt.Equal(t, strings.Contains(r.Body, tc.field), i == 0)
			}
		})
	}
}

func TestAnotherEffortIsTriedAfterOneWasRefused(t *testing.T) {
	req := mt.Next(&model.Reply{}, nil)
	req.Mends = model.Mends{{Name: "no_effort", Value: "max"}}
	hosttest.Contains(t, bodyOf(t, fakeapi.Chat, model.Config{Effort: "low"}, req), `"reasoning_effort":"low"`)
}

func TestAModelThatDoesNotReasonIsNotAskedForReasoning(t *testing.T) {
	sent := bodyOf(t, fakeapi.Responses, model.Config{Name: "gpt-4.1"}, mt.Next(&model.Reply{}, nil))
	mt.Equal(t, strings.Contains(sent, "reasoning"), false)
}

func TestReasoningThatCannotBeDecryptedIsABadReplay(t *testing.T) {
	_, reply, _ := respond(t, busy...)
	s := fakeapi.Start(t, fakeapi.Responses, sayDone, fakeapi.Options{})
	_, _, failure := try(t, model.Config{BaseURL: s.URL, API: "responses"}, mt.Next(reply, &sdk.Result{}))
	mt.Equal(t, failure.Kind, model.BadReplay)
}

func TestDeepSeekGetsReasoningContentWithEveryCall(t *testing.T) {
	s := fakeapi.Start(t, fakeapi.Chat, sayDone, fakeapi.Options{Vendor: fakeapi.DeepSeek})
	config := model.Config{BaseURL: s.URL}
	// Nothing in this conversation shows what the server wants, so it takes one refusal.
	req := mt.Next(hosttest.Use(model.Call{ID: "a", Name: "add"}), &sdk.Result{})
	_, _, failure := try(t, config, req)
	mended := *req
	mended.Mends = model.Mends{failure.Mend}
	_, _, failure = try(t, config, &mended)
	mt.Equal(t, failure, nil)

	_, thinker := answering(t, fakeapi.Chat, `{"choices":[{"delta":{"reasoning_content":"","content":"x"},"finish_reason":"stop"}]}`)
	_, reply, _ := try(t, thinker, mt.Next(&model.Reply{}, nil))
	req.Messages = append(req.Messages, mt.Step(reply, nil)...)
	_, _, failure = try(t, config, req)
	mt.Equal(t, failure, nil)
}

// A conversation is an agent's session, which each prompt opens in a new host.
type conversation struct {
	t       *testing.T
	site    *hosttest.Site
	session string
	ran     int
}

func (c *conversation) prompt(settings string) *agent.Outcome {
	c.t.Helper()
	composition := "agent: {model: {" + settings + "}}"
	if c.site == nil {
		c.site = hosttest.New(c.t, composition)
		c.site.Options.Providers = map[string]model.Factory{"openai": openai.New}
	}
	c.site.Compose(composition)
	c.site.Lock()
	h := c.site.Open().Host
	defer h.Close()
	add := host.LocalTool{
		Tool: sdk.Tool{Name: "add", InputSchema: []byte(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)},
		Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
			c.ran++
			return &sdk.Result{Content: "added"}, nil
		},
	}
	session, err := agent.Open(c.t.Context(), h, &agent.Options{Session: c.session, Tools: []host.LocalTool{add}})
	if err != nil {
		c.t.Fatal(err)
	}
	defer session.Close()
	outcome, err := session.Run(c.t.Context(), "Hi")
	if err != nil {
		c.t.Fatal(err)
	}
	c.session = session.ID()
	return outcome
}

// bothAPIs returns one base URL for two fakes.
func bothAPIs(t *testing.T, chat, responses *fakeapi.Server) string {
	mux := http.NewServeMux()
	for path, s := range map[string]*fakeapi.Server{"/chat/completions": chat, "/responses": responses} {
		target, err := url.Parse(s.URL)
		if err != nil {
			t.Fatal(err)
		}
		mux.Handle(path, httputil.NewSingleHostReverseProxy(target))
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAServerThatNamesTheResponsesAPIIsSwitchedOnce(t *testing.T) {
	chat := fakeapi.Start(t, fakeapi.Chat, nil, fakeapi.Options{})
	responses := fakeapi.Start(t, fakeapi.Responses, sayDone, fakeapi.Options{})
	settings := fmt.Sprintf("provider: openai, name: gpt-6, effort: low, baseURL: %q", bothAPIs(t, chat, responses))
	c := conversation{t: t}
	mt.Equal(t, []string{c.prompt(settings).Text, c.prompt(settings).Text}, []string{"done", "done"})
	mt.Equal(t, []int{len(chat.Requests()), len(responses.Requests())}, []int{1, 2})
}

func TestAServerThatCannotBeSwitchedSaysWhatToChange(t *testing.T) {
	for choice, tc := range map[string]struct {
		remedy   string
		requests int
	}{
		"api: chat,":      {"set agent.model.api to responses", 1},
		"api: responses,": {"set agent.model.api to chat", 1},
		"":                {`agent.model.effort to "none"`, 2},
	} {
		s := fakeapi.Start(t, fakeapi.Chat, sayDone, fakeapi.Options{})
		settings := fmt.Sprintf("provider: openai, name: gpt-6, baseURL: %q", s.URL)
		c := conversation{t: t}
		hosttest.Contains(t, c.prompt(choice+settings).Error, tc.remedy)
		mt.Equal(t, len(s.Requests()), tc.requests)
		mt.Equal(t, c.prompt("api: chat, effort: none, "+settings).Text, "done")
	}
}

func TestASessionMovesBetweenTheAPIs(t *testing.T) {
	done := fakeapi.Reply{Text: "done"}
	chat := fakeapi.Start(t, fakeapi.Chat, fakeapi.Script(callAdd, done), fakeapi.Options{Vendor: fakeapi.Ollama, Think: true})
	responses := fakeapi.Start(t, fakeapi.Responses, fakeapi.Script(callAdd, done, done), fakeapi.Options{Think: true})
	c := conversation{t: t}
	for _, s := range []*fakeapi.Server{responses, chat, responses} {
		outcome := c.prompt(s.Settings("m"))
		mt.Equal(t, cmp.Or(outcome.Error, outcome.Text), "done")
	}
	mt.Equal(t, slices.Concat(chat.Refusals(), responses.Refusals()), nil)
	last := responses.Requests()[2].Body
	mt.Equal(t, []int{c.ran, strings.Count(last, `"type":"reasoning"`), strings.Count(last, `"type":"function_call"`)}, []int{2, 2, 2})
}

func TestTheModelIsToldOfACallThatGroqRefused(t *testing.T) {
	s := fakeapi.Start(t, fakeapi.Chat, fakeapi.Script(
		fakeapi.Reply{Text: "Adding.", Calls: []model.Call{{Name: "add", Arguments: `{"n":"one"}`}}},
		fakeapi.Reply{Calls: []model.Call{{Name: "plus", Arguments: `{}`}}},
		fakeapi.Reply{Err: &fakeapi.Error{Code: "tool_use_failed", Message: "Failed to call a function."}},
		callAdd, fakeapi.Reply{Text: "done"},
	), fakeapi.Options{Vendor: fakeapi.Groq})
	c := conversation{t: t}
	mt.Equal(t, c.prompt(s.Settings("m")).Text, "done")
	mt.Equal(t, c.ran, 1)
	for _, told := range []string{"Adding.", "did not match schema", `\"one\"`, "'plus' which was not in", "Failed to call a function"} {
		hosttest.Contains(t, s.Requests()[3].Body, told)
	}
}
