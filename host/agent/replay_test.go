package agent_test

import (
	"context"
	"errors"
	"flag"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// writtenLog returns one event for each line. A line is the event's kind, a space and its JSON data.
func writtenLog(lines ...string) (stored []journal.Event) {
	for i, line := range lines {
		kind, data, _ := strings.Cut(line, " ")
		stored = append(stored, journal.Event{Seq: uint64(i + 1), Time: time.Now(), Kind: journal.Kind(kind), Data: []byte(data)})
	}
	return stored
}

const (
	runBegun  = `run_started {"runId":"r","prompt":"go"}`
	stepBegun = `checkpoint_taken {"step":1,"inputs":["go"]}`
)

func TestReplayRepairs(t *testing.T) {
	t.Parallel()
	huge := "x" + strings.Repeat("é", 200_000)
	h := startHost(t, costing100(hosttest.Say(""), hosttest.Say("done")), "", "")
	s := openSession(t, h, agent.Options{Session: plantLog(t, h, writtenLog(runBegun, stepBegun,
		`from_a_later_release {}`,
		`llm_completed {"text":"`+huge+`","native":{"data":{}},"calls":[{"id":"c","name":"no such","arguments":"[1"}]}`,
		`tool_completed {"callId":"c","result":{"content":"`+huge+`","isJSON":true}}`,
	))})
	if out := s.Finish(agent.Completed); out.TotalTokens/1000 != len(huge)/4000 {
		t.Errorf("%d tokens for %d bytes", out.TotalTokens, len(huge))
	}
	reply, result := s.History()[1], s.Results()[0]
	for _, text := range []string{reply.Text, result.Content} {
		if len(text) >= len(huge) || !utf8.ValidString(text) || !strings.HasSuffix(text, "more bytes]") {
			t.Errorf("%d bytes end in %q", len(text), text[len(text)-40:])
		}
	}
	if reply.Native != nil || result.IsJSON {
		t.Errorf("native blocks %v, isJSON %v", reply.Native, result.IsJSON)
	}
	s.Log()
}

func TestDamagedStepIsRolledBack(t *testing.T) {
	t.Parallel()
	const reply = `llm_completed {"calls":[{"id":"c","name":"write"}]}`
	m := hosttest.Replies(hosttest.Say("done"), hosttest.Say("done"))
	h := startHost(t, m, "", "")
	for name, lines := range map[string][]string{
		"reply":     {runBegun, stepBegun, `llm_completed {"calls":7}`, `tool_requested {"callId":"c","tool":"write"}`},
		"intent":    {runBegun, stepBegun, reply, `tool_started {"callId":7}`},
		"oversized": {runBegun, stepBegun, reply, `event_too_large {"was":"tool_started"}`},
		"step":      {runBegun, `checkpoint_taken {"inputs":7}`, reply, reply},
	} {
		s := openSession(t, h, agent.Options{
			Session: plantLog(t, h, writtenLog(lines...)),
			Tools:   localTools(func(string, string) { t.Errorf("%s: the call ran", name) }),
		})
		s.Finish(agent.Completed)
		hosttest.Contains(t, s.History()[1].Text, "malformed_replay", "may have had effects")
		s.Log()
	}
}

func anyReply() *rapid.Generator[*model.Reply] {
	deep := `{"a":` + strings.Repeat("[", 9998) + strings.Repeat("]", 9998) + "}"
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "a\xff\xfeb", "\xe2\x82", "\x00<\u2028", strings.Repeat("日本語 ", 500)}))
	anyCall := rapid.Custom(func(t *rapid.T) model.Call {
		return model.Call{
			ID:   rapid.SampledFrom([]string{"", "same", "same", "other", "a b", "\xff", strings.Repeat("x", 99)}).Draw(t, "id"),
			Name: rapid.SampledFrom([]string{"read", "read", "write", "write", "put", "noisy", "", "né\xff"}).Draw(t, "name"),
			Arguments: rapid.SampledFrom([]string{
				"", ` { "é" : 1.0 } `, `{"a":`, "[]", `{"a":1,"a":2}`, "{\"a\":\"\xff\"}", `{"a":"\ud800"}`, deep,
				`{"fail":"fatal"}`, `{"fail":"recoverable"}`, `{"fail":"timeout"}`, `{"a":"` + strings.Repeat("ü", 900) + `"}`,
			}).Draw(t, "arguments"),
			CutOff: rapid.IntRange(0, 9).Draw(t, "cut") == 9,
		}
	})
	return rapid.Custom(func(t *rapid.T) *model.Reply {
		reply := hosttest.Use(rapid.SliceOfN(anyCall, 0, 4).Draw(t, "calls")...)
		reply.Text = text.Draw(t, "text")
		if len(reply.Calls) == 0 {
			// A reply that stops at the output limit may be empty, and does not end the run.
			reply.Stop = model.StopMaxTokens
		}
		if data := rapid.SampledFrom([]string{"", `[ "é<" ]`, "{", "null", deep}).Draw(t, "native"); data != "" {
			reply.Native = &model.Native{Provider: "fake", Data: []byte(data)}
		}
		return reply
	})
}

func TestReplayEqualsTheLiveHistory(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	var replies []*model.Reply
	var invalid error
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		invalid = errors.Join(invalid, waterfall.CheckMessages(req.Messages))
		if req.Purpose != "" || len(replies) == 0 {
			return hosttest.Say("résumé \xff"), nil
		}
		reply := replies[0]
		replies = replies[1:]
		if reply == nil {
			return nil, &model.Error{Kind: model.TooLong, Message: "too long \xff"}
		}
		return reply, nil
	})
	h := newSite(t, `packages: []
policy: {rules: [{tool: put, action: ask}]}
agent: {model: {provider: fake, name: x, contextWindow: 3000}, maxSteps: 6, rollbackOn: [timeout]}`).WithModel(m).Start()
	opts := agent.Options{
		Approve: func(context.Context, host.Approval) (bool, error) { return false, errors.New("no terminal \xff\xfe") },
		Tools: append(localTools(nil), localTool("noisy", func(context.Context, string) *sdk.Result {
			return &sdk.Result{Content: strings.Repeat("ß\xff\n", 900), Attachments: []sdk.Attachment{{MediaType: "image/png", Data: []byte{0xff}}}}
		})),
	}

	seen := map[journal.Kind]bool{}
	rapid.Check(t, func(t *rapid.T) {
		invalid = nil
		live := openSession(t, h, opts)
		var last *agent.Outcome
		for range rapid.IntRange(1, 3).Draw(t, "runs") {
			replies = rapid.SliceOfN(rapid.OneOf(anyReply(), anyReply(), anyReply(), rapid.Just[*model.Reply](nil)), 0, 8).Draw(t, "replies")
			var err error
			last, err = live.Run(t.Context(), "où \xff"+rapid.String().Draw(t, "prompt"))
			must(t, errors.Join(err, invalid))
		}
		for _, e := range live.Log() {
			seen[e.Kind] = true
		}
		replayed := openSession(t, h, agent.Options{Session: live.ID()})
		if !reflect.DeepEqual(replayed.History(), live.History()) {
			t.Fatalf("replayed:\n%+v\nlive:\n%+v", replayed.History(), live.History())
		}
		if got := replayed.Finish(last.Reason); *got != *last {
			t.Fatalf("replayed %+v, live %+v", got, last)
		}
	})
	for _, kind := range []journal.Kind{journal.KindCompressed, journal.KindRolledBack, journal.KindToolDenied} {
		if !seen[kind] {
			t.Errorf("no run had a %s", kind)
		}
	}
}
