package binding_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

const (
	granted  = "packages: [{source: ./a, grants: {model: true}, limits: {subRequests: 3}}]\n"
	withFake = "agent: {model: {provider: fake, name: x, maxTokens: 200}, tokenBudget: 1000}"
)

var question = step{Do: "complete", Text: "a question"}

// start opens a host with the read-only tool ask, and a model whose every reply costs 250 tokens.
func start(t *testing.T, yaml string) (*hosttest.Host, *hosttest.Model) {
	t.Helper()
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		reply := hosttest.Say("an answer")
		switch text := req.Messages[0].Text; {
		case req.Purpose == "":
			reply = hosttest.Use(model.Call{ID: "c1", Name: "ask", Arguments: `{"do":"complete-often","text":"a question","n":3}`})
		case text == "break":
			return nil, &model.Error{Kind: model.Permanent, Message: "no such model"}
		case text != question.Text:
			reply.Stop = model.Stop(text)
		}
		reply.Usage = model.Usage{Input: 200, Output: 50}
		return reply, nil
	})
	spec := hosttest.Package("a", "ask")
	spec.Tools[0].ReadOnly = true
	site := hosttest.New(t, yaml, spec).WithModel(m)
	site.Declare("a", spec, map[string]any{"permissions": []string{"model"}})
	return site.Start(), m
}

func TestCompletion(t *testing.T) {
	h, m := start(t, granted+withFake)
	h.Run(nil).Call("ask", question).Is("{Text:an answer CutOff:false Refused:false Tokens:250}")
	want := []model.Request{{
		Purpose: "binding", System: "Be brief.", MaxTokens: 200,
		Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: "a question"}}},
	}}
	if got := m.Requests(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}

	for asked, limit := range map[int]int{10: 10, 5000: 200} {
		h.Run(nil).Call("ask", step{Do: "complete", Text: "a question", N: asked}).OK()
		if requests := m.Requests(); requests[len(requests)-1].MaxTokens != limit {
			t.Errorf("asking for %d tokens gave %+v, want a limit of %d", asked, requests[len(requests)-1], limit)
		}
	}

	run := h.Run(nil)
	hosttest.Contains(t, run.Call("ask", step{Do: "complete", Text: "max_tokens"}).OK(), "CutOff:true")
	hosttest.Contains(t, run.Call("ask", step{Do: "complete", Text: "refusal"}).OK(), "Refused:true")
	run.Call("ask", step{Do: "complete", Text: "break"}).Fails(sdk.KindRecoverable, "no such model")
	run.Call("ask", step{Do: "complete", Text: " "}).Fails(sdk.KindRecoverable, "no text")
	run.Call("ask", step{Do: "complete", Text: "a question", N: -1}).Fails(sdk.KindRecoverable, "negative")
}

func TestAPromptIsStoredBeforeItIsSent(t *testing.T) {
	var site *hosttest.Site
	spec := hosttest.Package("a", "ask")
	spec.Tools[0].ReadOnly = true
	site = hosttest.New(t, granted+withFake, spec).WithModel(hosttest.ModelFunc(func(context.Context, *model.Request) (*model.Reply, error) {
		return hosttest.Say(site.StoredKinds("last")), nil
	}))
	site.Declare("a", spec, map[string]any{"permissions": []string{"model"}})
	hosttest.Contains(t, site.Start().Run(nil).Call("ask", question).OK(), "tool_requested tool_started binding_used")
}

func TestUnavailable(t *testing.T) {
	for yaml, why := range map[string]string{
		"packages: [{source: ./a}]\n" + withFake: "has no model grant",
		granted:                                  "the composition names no model",
		granted + "agent: {model: {provider: other, name: x}}": `unknown provider "other"`,
	} {
		h, m := start(t, yaml)
		h.Run(nil).Call("ask", question).Fails(sdk.KindRecoverable, sdk.ErrUnavailable.Error(), why)
		if len(m.Requests()) > 0 {
			t.Errorf("the model was asked, though %s", why)
		}
	}
}

func TestLimits(t *testing.T) {
	h, m := start(t, granted+withFake)
	run := h.Run(nil)
	run.Call("ask", step{Do: "complete-often", Text: "a question", N: 4}).Fails(sdk.KindRecoverable, sdk.ErrDenied.Error(), "its 3 sub-requests")
	run.Call("ask", question).OK()
	run.Call("ask", question).Fails(sdk.KindRecoverable, sdk.ErrDenied.Error(), "1000 of 1000 (agent.tokenBudget)")
	if got := len(m.Requests()); got != 4 {
		t.Errorf("the model was asked %d times, want 4", got)
	}
	h.Run(nil).Call("ask", question).OK()
}

func TestAnAgentsRunPaysForItAndLogsNoBodies(t *testing.T) {
	h, _ := start(t, granted+withFake)
	var uses []string
	session, err := agent.Open(t.Context(), h.Host, &agent.Options{OnEvent: func(e host.LogEvent) {
		if strings.Contains(string(e.Data), `"purpose":"binding"`) {
			uses = append(uses, fmt.Sprintf("%s %s", e.Kind, e.Data))
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	outcome, err := session.Run(t.Context(), "go")
	if err != nil || outcome.Reason != agent.TokenBudget || outcome.TotalTokens != 1000 || outcome.Steps != 1 {
		t.Errorf("got %+v, %v; want one step and three completions to spend the budget", outcome, err)
	}
	if len(uses) != 3 || len(session.History()) != 3 {
		t.Errorf("got the uses %q and the history %+v", uses, session.History())
	}
	for _, use := range uses {
		hosttest.Contains(t, use, "llm_completed", `"callId":"c1"`, `"package":"a"`, `"input":200`)
		if strings.Contains(use, "question") || strings.Contains(use, "answer") {
			t.Errorf("a body is in the log: %s", use)
		}
	}
}

func TestAFailureIsLoggedWithoutTheServersWords(t *testing.T) {
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		switch {
		case req.Purpose != "":
			return nil, &model.Error{Kind: model.Permanent, Message: "cannot parse " + req.Messages[0].Text}
		case req.Turn == 0:
			return hosttest.Use(model.Call{ID: "c1", Name: "ask", Arguments: `{"do":"complete","text":"a question"}`}), nil
		}
		return hosttest.Say("done"), nil
	})
	spec := hosttest.Package("a", "ask")
	site := hosttest.New(t, granted+withFake, spec).WithModel(m)
	site.Declare("a", spec, map[string]any{"permissions": []string{"model"}})
	var failures string
	session, err := agent.Open(t.Context(), site.Start().Host, &agent.Options{OnEvent: func(e host.LogEvent) {
		if e.Kind == "llm_failed" {
			failures += string(e.Data)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if _, err := session.Run(t.Context(), "go"); err != nil {
		t.Fatal(err)
	}
	hosttest.Contains(t, failures, `"purpose":"binding"`, `"callId":"c1"`, `"package":"a"`, `"errorKind":"permanent"`)
	if strings.Contains(failures, "question") {
		t.Errorf("the prompt is in the log: %s", failures)
	}
}
