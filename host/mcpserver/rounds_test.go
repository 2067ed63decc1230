package mcpserver_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
)

const noOpenQuestion = "no open question"

func askingSite(t *testing.T) *hosttest.Site {
	a := hosttest.Package("a", "echo", "erase", "other")
	site := hosttest.New(t, `packages: [{source: ./a, grants: {tools: ["*"]}}]
policy: {rules: [{tool: erase, action: ask}, {tool: other, action: ask}]}`, a)
	site.Declare("a", a, map[string]any{"permissions": []string{"tools"}})
	return site
}

func TestAStoredQuestionWorksOnceForItsOwnCall(t *testing.T) {
	h := askingSite(t).Start().Host
	for _, dial := range []dialer{rawStdio(t, h), rawHTTP(t, h)} {
		w := dial(stateless)
		asked := w.call("erase", json.RawMessage(`{"a":1,"id":9007199254740993}`))
		hosttest.Contains(t, asked.line, `"resultType":"input_required"`, "9007199254740993", `"required":["approve"]`)

		same := json.RawMessage(`{"id":9007199254740993,"\u0061":1}`)
		forged := asked
		forged.Result.RequestState += "A"
		for _, refusal := range []frame{
			w.retry("erase", json.RawMessage(`{"a":1,"id":9007199254740992}`), asked, approval),
			w.retry("other", same, asked, approval),
			w.retry("erase", same, forged, approval),
		} {
			hosttest.Contains(t, refusal.line, "governance_denied", noOpenQuestion)
		}
		unprompted := asked
		unprompted.Result.RequestState = ""
		hosttest.Contains(t, w.retry("erase", same, unprompted, approval).line, "input_required")

		done := w.retry("erase", same, asked, approval).line
		hosttest.Contains(t, done, `"resultType":"complete"`, "9007199254740993")
		lacks(t, done, "isError")
		hosttest.Contains(t, w.retry("erase", same, asked, approval).line, noOpenQuestion)

		asked = w.call("erase", nil)
		hosttest.Contains(t, w.retry("erase", nil, asked, fields{"action": "accept"}).line, "declined")
		hosttest.Contains(t, w.retry("erase", nil, asked, approval).line, noOpenQuestion)
	}
}

func TestAStoredQuestionOutlivesItsHost(t *testing.T) {
	site := askingSite(t)
	var asked frame
	t.Run("before", func(t *testing.T) {
		h := site.Start().Host
		t.Cleanup(func() { check(t, h.Close()) })
		asked = rawStdio(t, h)(stateless).call("erase", step{Do: "say", Text: "erased"})
	})
	h := site.Open()
	answer := &host.Answer{ID: strings.TrimPrefix(asked.Result.RequestState, "question."), Approved: true}
	stranger := h.Run(&host.RunOptions{Client: &host.Client{ID: "someone else"}, Answer: answer})
	stranger.Call("erase", step{Do: "say", Text: "erased"}).Fails("governance_denied", noOpenQuestion)
	hosttest.Contains(t, rawHTTP(t, h.Host)(stateless).retry("erase", step{Do: "say", Text: "erased"}, asked, approval).line, `"text":"erased"`)
}

func TestANestedCallWaitsForItsApproval(t *testing.T) {
	w := rawHTTP(t, askingSite(t).Start().Host)(stateless)
	// The padding fills this client's share of memory, so the second round must not wait for more.
	relayed := fields{"do": "relay", "text": "erase", "then": step{Do: "say", Text: "erased"}, "pad": strings.Repeat("x", 9<<20)}
	asked := w.call("echo", relayed)
	hosttest.Contains(t, asked.line, "Allow this call to erase?")
	hosttest.Contains(t, w.retry("echo", nil, asked, approval).line, `"code":-32602`)

	again := w.ask("tools/call", fields{"name": "echo", "arguments": relayed, "requestState": asked.Result.RequestState})
	hosttest.Contains(t, again.line, "Allow this call to erase?")
	hosttest.Contains(t, w.retry("echo", relayed, asked, approval).line, `"code":-32602`)
	hosttest.Contains(t, w.retry("echo", relayed, again, approval).line, `"text":"erased"`)
}

func TestOnlySoManyCallsWaitForAnswers(t *testing.T) {
	w := rawStdio(t, askingSite(t).Start().Host)(stateless)
	relayed := fields{"do": "relay", "text": "erase", "then": step{Do: "say", Text: "erased"}}
	first, second := w.call("echo", relayed), w.call("echo", relayed)
	for range mcpserver.MaxParked - 1 {
		w.call("echo", relayed)
	}
	hosttest.Contains(t, w.retry("echo", relayed, first, approval).line, "has expired")
	hosttest.Contains(t, w.retry("echo", relayed, second, approval).line, `"text":"erased"`)
}

func TestStatelessClientsAreOneUser(t *testing.T) {
	site := askingSite(t)
	h := site.Start().Host
	dial := rawHTTP(t, h)
	session := func(w *rawClient) string {
		_, rest, _ := strings.Cut(w.call("echo", step{Do: "origin"}).line, `ession\":`)
		id, _, _ := strings.Cut(rest, ",")
		return id
	}
	w := dial(stateless)
	if one, same, other := session(w), session(dial(stateless)), session(dial("2024-11-05")); one != same || one == other {
		t.Errorf("the sessions are %s, %s and %s", one, same, other)
	}
	hosttest.Contains(t, w.ask("server/discover", nil).line, `["2026-07-28","2025-11-25"`, `"cacheScope":"private"`)
	hosttest.Contains(t, w.ask("tools/list", nil).line, `"ttlMs":0`, `"cacheScope":"private"`, `"resultType":"complete"`)

	w.send("subscriptions/listen", fields{"notifications": fields{"toolsListChanged": true}})
	w.next("notifications/subscriptions/acknowledged")
	site.Compose("packages: [{source: ./a, tools: [echo]}]")
	site.Lock()
	check(t, h.Reload(t.Context()))
	w.next("notifications/tools/list_changed")
}
