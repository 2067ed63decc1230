package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// startClaude opens a host whose model is m, behind Anthropic's fake. settings go in agent.model, and more is appended to
// the composition, within its agent section.
func startClaude(t *testing.T, m model.Provider, opts fakeapi.Options, settings, more string) (*hosttest.Host, *fakeapi.Server) {
	t.Helper()
	fake := fakeapi.Start(t, fakeapi.Anthropic, m, opts)
	site := hosttest.New(t, fmt.Sprintf("packages: []\nagent:\n  model: {%s, %s}\n%s", fake.Settings("m"), settings, more))
	site.Options.Providers = map[string]model.Factory{"anthropic": anthropic.New}
	return site.Start(), fake
}

// spoken returns the text of messages, with their calls and results.
func spoken(messages []model.Message) (all string) {
	for _, m := range messages {
		all += m.Text + "\n"
		for _, c := range m.Calls {
			all += string(c.Arguments) + "\n"
		}
		if m.Result != nil {
			all += m.Result.Content + "\n"
		}
	}
	return all
}

func writing(what string) fakeapi.Reply {
	return fakeapi.Reply{Calls: []model.Call{call("write", `{"a":"`+what+`"}`)}}
}

var done = fakeapi.Reply{Text: "done"}

func TestAMendHoldsForSubAgentsAndLaterProcesses(t *testing.T) {
	t.Parallel()
	spawn := fakeapi.Reply{Calls: []model.Call{call("spawn_agent", `{"agent":"helper","goal":"help"}`)}}
	h, fake := startClaude(t, fakeapi.Script(spawn, done, done, done), fakeapi.Options{MaxOutput: 32_000}, "", "  subagents: {helper: {description: helps}}")
	s := openSession(t, h, agent.Options{})
	s.Ask("one", agent.Completed)
	mends := eventsOf[journal.LLMMended](s.Log())
	openSession(t, h, agent.Options{Session: s.ID()}).Ask("two", agent.Completed)
	if len(fake.Requests()) != 5 || len(fake.Refusals()) != 1 || len(mends) != 1 || mends[0].Value != "32000" {
		t.Errorf("%d requests, the refusals %v and the mends %+v", len(fake.Requests()), fake.Refusals(), mends)
	}
}

func TestASecretInAHeaderIsSentAndNeverShown(t *testing.T) {
	t.Setenv("FROCKHOST_TEST_CANARY", canary)
	quoting := fakeapi.Reply{Err: &fakeapi.Error{Message: "no workspace " + canary}}
	h, fake := startClaude(t, fakeapi.Script(quoting), fakeapi.Options{}, `headers: {anthropic-workspace-id: "w ${secret:c}"}`, declaredCanary)
	hosttest.Contains(t, openSession(t, h, agent.Options{}).Ask("go", agent.Failed).Error, "no workspace [secret:c]")
	if got := fake.Requests()[0].Header.Get("Anthropic-Workspace-Id"); got != "w "+canary {
		t.Errorf("the header is %q", got)
	}
}

func TestAnEmptyReplyGetsANewMessage(t *testing.T) {
	t.Parallel()
	empty, thought := fakeapi.Reply{}, fakeapi.Reply{Thinking: "Hm.", Stop: model.StopMaxTokens}
	for name, c := range map[string]struct {
		replies []fakeapi.Reply
		want    agent.Reason
		says    string
	}{
		"now and then":      {[]fakeapi.Reply{empty, empty, writing("x"), empty, empty, done}, agent.Completed, ""},
		"all thinking":      {[]fakeapi.Reply{{Text: "Soon.", Calls: writing("x").Calls}, thought, done}, agent.Completed, ""},
		"always":            {[]fakeapi.Reply{empty, empty, empty}, agent.Failed, "empty 3 times"},
		"always in thought": {[]fakeapi.Reply{thought, thought, thought}, agent.Failed, "raise agent.model.maxTokens"},
	} {
		t.Run(name, func(t *testing.T) {
			h, fake := startClaude(t, fakeapi.Script(append(c.replies, done)...), fakeapi.Options{Think: true}, "", "")
			s := openSession(t, h, agent.Options{Tools: localTools(nil)})
			out := s.Ask("go", c.want)
			hosttest.Contains(t, out.Error, c.says)
			if out.Steps != len(c.replies) || c.want == agent.Completed && out.Text != "done" {
				t.Errorf("got %+v", out)
			}
			s.Ask("again", agent.Completed)
			checkAllDiffer(t, fake)
		})
	}
}

func checkAllDiffer(t *testing.T, fake *fakeapi.Server) {
	t.Helper()
	seen := map[string]bool{}
	for i, r := range fake.Requests() {
		if seen[r.Body] {
			t.Errorf("request %d had been sent before", i+1)
		}
		seen[r.Body] = true
	}
}

// objecting returns a model that gives objection for as long as the conversation holds a word, and else the replies.
func objecting(word *string, objection fakeapi.Reply, replies ...fakeapi.Reply) fakeapi.ScriptFunc {
	return func(req *model.Request) fakeapi.Reply {
		if strings.Contains(spoken(req.Messages), *word) {
			return objection
		} else if len(replies) == 0 {
			return done
		}
		next := replies[0]
		replies = replies[1:]
		return next
	}
}

// checkHistory checks what a session's history has and lacks, and that its log folds to the same.
func checkHistory(s *testSession, has, lacks string) {
	s.t.Helper()
	live := spoken(s.History())
	s.Log()
	replayed := spoken(openSession(s.t, s.host, agent.Options{Session: s.ID()}).History())
	if !strings.Contains(live, has) || strings.Contains(live, lacks) || replayed != live {
		s.t.Errorf("the history should have %q and lack %q:\n%s\nreplayed:\n%s", has, lacks, live, replayed)
	}
}

func TestATurnThatTheModelRefusesLeavesTheHistory(t *testing.T) {
	t.Parallel()
	for _, refusal := range []fakeapi.Reply{{Stop: model.StopRefusal}, {Text: "As to flagged", Stop: model.StopRefusal}} {
		h, _ := startClaude(t, objecting(new("flagged"), refusal, writing("fine"), writing("flagged")), fakeapi.Options{Think: true}, "", "")
		s := openSession(t, h, agent.Options{Tools: localTools(nil)})
		hosttest.Contains(t, s.Ask("go", agent.Blocked).Error, fakeapi.RefusalExplanation)
		s.Ask("something else", agent.Completed)
		checkHistory(s, "fine", "flagged")
	}
}

func TestARunThatIsStillRefusedLeavesTheHistoryWhole(t *testing.T) {
	t.Parallel()
	refusal, word := fakeapi.Reply{Stop: model.StopRefusal}, "second"
	h, _ := startClaude(t, objecting(&word, refusal, done, writing("first"), writing("second")), fakeapi.Options{}, "", "")
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	s.Ask("hello", agent.Completed)
	s.Ask("go", agent.Blocked)
	word = "first"
	s.Ask("something else", agent.Blocked)
	s.Ask("once more", agent.Completed)
	checkHistory(s, "hello", "first")
}

var unforeseen = fakeapi.Reply{Err: &fakeapi.Error{Message: "Something is wrong."}}

func TestAStepThatTheAPIRejectsIsSetAside(t *testing.T) {
	t.Parallel()
	h, fake := startClaude(t, objecting(new("poison"), unforeseen, writing("fine"), writing("poison")), fakeapi.Options{Think: true}, "", "")
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	s.Ask("go", agent.Completed)
	checkAllDiffer(t, fake)
	hosttest.Contains(t, spoken(s.History()), "your calls to write")
	checkHistory(s, "fine", "poison")
}

func TestARejectedPromptCostsTheHistoryNothing(t *testing.T) {
	t.Parallel()
	h, fake := startClaude(t, objecting(new("poison"), unforeseen, writing("fine")), fakeapi.Options{Think: true}, "", "")
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	s.Ask("go", agent.Completed)
	before := spoken(s.History())
	hosttest.Contains(t, s.Ask("poison", agent.Failed).Error, "Something is wrong")
	s.Ask("next", agent.Completed)
	checkAllDiffer(t, fake)
	checkHistory(s, before, "poison")
}

func TestAModelThatRejectsOldMessagesDoesNotCostTheSessionThem(t *testing.T) {
	t.Parallel()
	word := "nothing yet"
	h, _ := startClaude(t, objecting(&word, unforeseen, writing("early"), writing("late")), fakeapi.Options{}, "", "")
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	s.Ask("go", agent.Completed)
	before := spoken(s.History())
	word = "early"
	hosttest.Contains(t, s.Ask("next", agent.Failed).Error, "the conversation is kept")
	word = "nothing again"
	s.Ask("once more", agent.Completed)
	checkHistory(s, before, "removed")
}

func TestAPassingRejectionSetsNothingAside(t *testing.T) {
	t.Parallel()
	h, fake := startClaude(t, fakeapi.Script(writing("fine"), unforeseen, done), fakeapi.Options{}, "", "")
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	s.Ask("go", agent.Completed)
	checkAllDiffer(t, fake)
	checkHistory(s, "fine", "[")
}

func TestRejectedAttachmentsAreSetAsideAndTheirTextStays(t *testing.T) {
	t.Parallel()
	tool := localTool("write", func(context.Context, string) *sdk.Result {
		return &sdk.Result{Content: "kept", Attachments: []sdk.Attachment{{MediaType: "text/plain", Data: []byte("poison")}}}
	})
	h, _ := startClaude(t, objecting(new("poison"), unforeseen, writing("x")), fakeapi.Options{}, "", "")
	s := openSession(t, h, agent.Options{Tools: []host.LocalTool{tool}})
	s.Ask("go", agent.Completed)
	checkHistory(s, "kept\n[Attachments that", "poison")
}

func TestRejectedThinkingIsSetAsideOnceOrElseForGood(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rejects        func(*model.Native) bool
		requests, kept int
	}{
		"one block": {func(n *model.Native) bool { return string(n.Data) == "0" }, 6, 3},
		"any block": {func(*model.Native) bool { return true }, 7, 0},
	} {
		m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
			if slices.ContainsFunc(req.Messages, func(m model.Message) bool { return m.Native != nil && c.rejects(m.Native) }) {
				return nil, &model.Error{Kind: model.BadReplay, Message: "bad signature"}
			}
			return &model.Reply{Text: "hi", Native: &model.Native{Provider: "fake", Data: fmt.Append(nil, req.Turn)}}, nil
		})
		s := openSession(t, newSite(t, "packages: []\n"+agentYAML("")).WithModel(m).Start(), agent.Options{})
		for range 5 {
			s.Ask("go", agent.Completed)
		}
		sent := m.Requests()
		kept := slices.DeleteFunc(slices.Clone(sent[len(sent)-1].Messages), func(m model.Message) bool { return m.Native == nil })
		if len(sent) != c.requests || len(kept) != c.kept {
			t.Errorf("%s: %d requests, the last with %d blocks", name, len(sent), len(kept))
		}
	}
}
