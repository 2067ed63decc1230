package agent_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

const (
	canary         = "canary-4711"
	declaredCanary = "secrets: {c: {env: FROCKHOST_TEST_CANARY}}"
)

func TestCallsThatHoldASecretRunAsWrittenOrNotAtAll(t *testing.T) {
	t.Setenv("FROCKHOST_TEST_CANARY", canary)
	const arguments = `{"key":"\u0063anary-4711"}`
	reply := hosttest.Use(call("read", arguments), call("put", arguments), call("write", arguments), call("put", "{}"))
	reply.Calls[0].ID = canary
	reply.Native = &model.Native{Provider: "fake", Data: []byte(`{"thinking":"I will use canary-4711"}`)}
	m := hosttest.Replies(reply, hosttest.Say("done"))
	h := startHost(t, m, "", declaredCanary)
	open := func(id string, ran *[]string) *testSession {
		return openSession(t, h, agent.Options{Session: id, Tools: localTools(func(_, arguments string) { *ran = append(*ran, arguments) })})
	}

	var ran []string
	whole := open("", &ran)
	whole.Ask("go", agent.Completed)
	log := whole.Log()
	if want := []string{arguments, arguments, arguments, "{}"}; !slices.Equal(ran, want) {
		t.Errorf("the tools got %q", ran)
	}
	if encoded, _ := json.Marshal(log); strings.Contains(string(encoded), "anary-4711") {
		t.Errorf("the log holds the secret: %s", encoded)
	}
	if native := m.Requests()[1].Messages[1].Native; !native.Masked || string(native.Data) != `{"thinking":"I will use [secret:c]"}` {
		t.Errorf("the thinking went back as %+v", native)
	}

	replied := slices.IndexFunc(log, func(e journal.Event) bool { return e.Kind == journal.KindLLMCompleted })
	for n := replied + 1; n < len(log); n++ {
		var ran []string
		resumed := open(plantLog(t, h, log[:n]), &ran)
		resumed.Finish(agent.Completed)
		results := resumed.Results()
		if slices.ContainsFunc(ran, func(arguments string) bool { return arguments != "{}" }) || results[3].IsError {
			t.Errorf("cut at %d: the tools got %q, and the call with no secret ended with %+v", n, ran, results[3])
		}
		if n == replied+1 {
			hosttest.Contains(t, results[2].Content, "did not run", "held a secret")
		}
		resumed.Log()
	}
}

// A typist is a provider that streams its text a byte at a time.
type typist string

func (text typist) Stream(_ context.Context, _ *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	for _, kind := range []model.DeltaKind{model.DeltaThinking, model.DeltaText} {
		for i := range len(text) {
			onDelta(model.Delta{Kind: kind, Text: string(text[i : i+1])})
		}
	}
	return hosttest.Say(string(text)), nil
}

func TestASecretIsMaskedAsAReplyStreams(t *testing.T) {
	t.Setenv("FROCKHOST_TEST_CANARY", canary)
	s := hosttest.New(t, "packages: []\n"+agentYAML("")+declaredCanary)
	s.Options.Providers = map[string]model.Factory{"fake": func(model.Config) (model.Provider, error) { return typist(canary + " is no can"), nil }}
	shown := map[model.DeltaKind]string{}
	openSession(t, s.Start(), agent.Options{OnDelta: func(d model.Delta) { shown[d.Kind] += d.Text }}).Ask("go", agent.Completed)
	if want := "[secret:c] is no can"; shown[model.DeltaThinking] != want || shown[model.DeltaText] != want {
		t.Errorf("got %q", shown)
	}
}
