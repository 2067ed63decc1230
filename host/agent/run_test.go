package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

func TestEndReasons(t *testing.T) {
	t.Parallel()
	always := func(reply *model.Reply, err error) *hosttest.Model {
		return hosttest.ModelFunc(func(context.Context, *model.Request) (*model.Reply, error) { return reply, err })
	}
	write := []model.Call{call("write", "")}
	for _, c := range []struct {
		name, members string
		model         *hosttest.Model
		want          agent.Reason
		says          string
		steps, calls  int
	}{
		{"answer", "", always(hosttest.Say("hi"), nil), agent.Completed, "", 1, 0},
		{"answer in the last step", "maxSteps: 2", hosttest.Replies(hosttest.Use(write...), hosttest.Say("hi")), agent.Completed, "", 2, 1},
		{"output limit", "", hosttest.Replies(&model.Reply{Text: "a", Stop: model.StopMaxTokens}, hosttest.Say("b")), agent.Completed, "", 2, 0},
		{"cut-off call", "", hosttest.Replies(hosttest.Use(model.Call{Name: "write", CutOff: true}), hosttest.Say("b")), agent.Completed, "", 2, 0},
		{"refusal", "", always(&model.Reply{Calls: write, Stop: model.StopRefusal}, nil), agent.Blocked, "refused", 1, 0},
		{"steps", "maxSteps: 3", always(hosttest.Use(write...), nil), agent.MaxSteps, "agent.maxSteps", 3, 3},
		{"always fatal", "maxSteps: 4", always(hosttest.Use(call("write", `{"fail":"fatal"}`)), nil), agent.MaxSteps, "agent.maxSteps is 4", 4, 4},
		{"tokens", "tokenBudget: 150", always(&model.Reply{Calls: write, Usage: model.Usage{Input: 90, Output: 10}}, nil), agent.TokenBudget, "200 of 150", 2, 2},
		{"wrong key", "", always(nil, &model.Error{Kind: model.Permanent, Message: "wrong key"}), agent.Failed, "wrong key", 1, 0},
		{"provider's own deadline", "", always(nil, context.DeadlineExceeded), agent.Failed, "deadline", 1, 0},
		{"too long", "", always(nil, &model.Error{Kind: model.TooLong, Message: "too long"}), agent.Failed, "contextWindow", 1, 0},
		{"huge reply", "", always(hosttest.Say(strings.Repeat("\x01", 6<<20)), nil), agent.Failed, "maxTokens", 1, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			calls := 0
			s := openSession(t, startHost(t, c.model, c.members, ""), agent.Options{Tools: localTools(func(string, string) { calls++ })})
			out := s.Ask("go", c.want)
			hosttest.Contains(t, out.Error, c.says)
			if out.Steps != c.steps || calls != c.calls {
				t.Errorf("%d steps and %d calls, want %d and %d", out.Steps, calls, c.steps, c.calls)
			}
			if again := s.Finish(c.want); *again != *out {
				t.Errorf("Resume gives %+v after %+v", again, out)
			}
			s.Log()
		})
	}
}

func TestHookBlocksAStep(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(hosttest.Use(call("write", "")), hosttest.Say("done"))
	h := newSite(t, agentYAML("")+`packages: [{source: ./a, config: {onlyStep: 2, on: {agent/pre-step: {do: reject, text: enough}}}}]`,
		hosttest.Package("a", "agent/pre-step")).WithModel(m).Start()
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	hosttest.Contains(t, s.Ask("go", agent.Blocked).Error, "a rejected the step: enough")
	s.Ask("next", agent.Completed)
	s.Log()
}

func stalledModel(begun func()) *hosttest.Model {
	return hosttest.ModelFunc(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if req.Messages[len(req.Messages)-1].Text != "stall" {
			return hosttest.Say("done"), nil
		}
		begun()
		<-ctx.Done()
		return nil, ctx.Err()
	})
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	m := stalledModel(func() {})
	s := openSession(t, startHost(t, m, "timeout: 50ms", ""), agent.Options{})
	hosttest.Contains(t, s.Ask("stall", agent.Timeout).Error, "agent.timeout is 50ms")

	s = openSession(t, startHost(t, m, "", ""), agent.Options{})
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, errors.New("late"))
	defer cancel()
	hosttest.Contains(t, s.Ends(agent.Timeout)(s.Run(ctx, "stall")).Error, "caller's deadline")
}

func TestAskingStopsTheClock(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(hosttest.Use(call("write", "")), hosttest.Say("done"))
	h := startHost(t, m, "timeout: 2s", "policy: {default: ask}")
	opts := agent.Options{Tools: localTools(nil), Approve: func(context.Context, host.Approval) (bool, error) {
		time.Sleep(2100 * time.Millisecond)
		return true, nil
	}}
	s := openSession(t, h, opts)
	s.Ask("go", agent.Completed)

	stored := s.Log()
	// The copy of the log stops before the model's last reply.
	opts.Session = plantLog(t, h, stored[:len(stored)-2])
	openSession(t, h, opts).Finish(agent.Completed)
}

func TestRejectedNativeBlocksAreLeftOut(t *testing.T) {
	t.Parallel()
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		if slices.ContainsFunc(req.Messages, func(m model.Message) bool { return m.Native != nil }) {
			return nil, &model.Error{Kind: model.BadReplay, Message: "bad signature"}
		}
		return &model.Reply{Text: "hi", Native: &model.Native{Provider: "fake", Data: []byte("[1]")}}, nil
	})
	s := openSession(t, startHost(t, m, "", ""), agent.Options{})
	s.Ask("one", agent.Completed)
	s.Ask("two", agent.Completed)
	if n := len(m.Requests()); n != 3 {
		t.Errorf("%d requests, want 3", n)
	}
}

func TestOnlyReadsRunSideBySide(t *testing.T) {
	t.Parallel()
	var calls []model.Call
	for i, tool := range []string{"read", "read", "write", "put", "read"} {
		calls = append(calls, call(tool, fmt.Sprintf(`{"n":%d}`, i)))
	}
	var ended []string // ended needs no lock, since OnEvent is called for one event at a time.
	secondEnded := make(chan struct{})
	run := func(_ context.Context, arguments string) *sdk.Result {
		if arguments == calls[0].Arguments {
			<-secondEnded
		}
		return &sdk.Result{Content: arguments}
	}
	running := 0
	h := startHost(t, hosttest.Replies(hosttest.Use(calls...), hosttest.Say("done")), "", "")
	s := openSession(t, h, agent.Options{
		Tools: []host.LocalTool{localTool("read", run), localTool("write", run), localTool("put", run)},
		OnEvent: func(e host.LogEvent) {
			switch journal.Kind(e.Kind) {
			case journal.KindToolRequested:
				running++
				if running > 1 && (len(ended) > 1 || running > 2) {
					t.Errorf("event %d begins a call beside another", e.Seq)
				}
			case journal.KindToolCompleted:
				running--
				done, _ := journal.Decode[journal.ToolCompleted](journal.Event{Data: e.Data})
				ended = append(ended, done.Result.Content)
				if len(ended) == 1 {
					close(secondEnded)
				}
			default:
			}
		},
	})
	s.Ask("go", agent.Completed)
	if got := strings.Join(ended, ""); got != `{"n":1}{"n":0}{"n":2}{"n":3}{"n":4}` {
		t.Errorf("the calls ended as %s", got)
	}
	for i, c := range calls {
		if got := s.Results()[i].Content; got != c.Arguments {
			t.Errorf("result %d is %s", i, got)
		}
	}
}

func TestRollback(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind            sdk.ErrorKind
		members, reason string
	}{
		{sdk.KindFatal, "", "fatal_tool_error"},
		{sdk.KindProviderFailure, "", "provider_failure"},
		{sdk.KindInterrupt, "", "user_interrupt"},
		{sdk.KindDenied, "rollbackOn: [governance_denied]", "governance_denied"},
		{sdk.KindTimeout, "rollbackOn: [timeout]", "timeout"},
		{sdk.KindDenied, "rollbackOn: [timeout]", ""},
		{sdk.KindTimeout, "", ""},
		{sdk.KindRecoverable, "", ""},
	} {
		t.Run(string(c.kind)+" "+c.members, func(t *testing.T) {
			t.Parallel()
			m := hosttest.Replies(hosttest.Use(
				call("write", `{"first":1}`), call("read", `{"fail":"`+string(c.kind)+`"}`), call("write", `{"last":1}`),
			), hosttest.Say("done"))
			ran := 0
			s := openSession(t, startHost(t, m, c.members, ""), agent.Options{Tools: localTools(func(string, string) { ran++ })})
			out := s.Ask("go", agent.Completed)
			undone, sent := eventsOf[journal.RolledBack](s.Log()), m.Requests()[1].Messages
			if c.reason == "" {
				if len(undone) != 0 || ran != 3 || sent[3].Result.ErrorKind != c.kind {
					t.Errorf("%d calls ran, with the rollbacks %+v", ran, undone)
				}
				return
			}
			if len(undone) != 1 || undone[0].Reason != c.reason || ran != 2 || len(sent) != 2 || out.Steps != 2 {
				t.Fatalf("%d calls ran, with the rollbacks %+v, and the model got %+v", ran, undone, sent)
			}
			hosttest.Contains(t, sent[1].Text, c.reason, "failed as told", `write({"first":1}) had already succeeded`)
			if strings.Contains(sent[1].Text, `"last"`) {
				t.Errorf("the note lists a call that never ran: %s", sent[1].Text)
			}
		})
	}
}

func TestCancellationAtEveryEvent(t *testing.T) {
	t.Parallel()
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		if req.Messages[len(req.Messages)-1].Text != "go" {
			return hosttest.Say("done"), nil
		}
		return hosttest.Use(call("write", ""), call("read", ""), call("put", "")), nil
	})
	h := startHost(t, m, "", "policy: {rules: [{tool: put, action: ask}]}")
	opts := agent.Options{Tools: localTools(nil), Approve: func(context.Context, host.Approval) (bool, error) { return true, nil }}
	whole := openSession(t, h, opts)
	whole.Ask("go", agent.Completed)
	stored := whole.Log()
	// The last two events are skipped, since nothing is left to cancel after the last reply.
	for _, at := range stored[:len(stored)-2] {
		ctx, cancel := context.WithCancelCause(t.Context())
		opts.OnEvent = func(e host.LogEvent) {
			if e.Seq == at.Seq {
				cancel(errors.New("a signal"))
			}
		}
		s := openSession(t, h, opts)
		s.Ends(agent.UserAbort)(s.Run(ctx, "go"))
		cancel(nil)
		s.Ask("next", agent.Completed)
		for _, e := range s.Log()[at.Seq:] {
			if e.Kind == journal.KindToolStarted {
				t.Errorf("a call started after a cancellation at %s", at.Kind)
			}
		}
	}
}

func TestCancellationDuringACall(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]string{"read": "undone (user_interrupt)", "write": "outcome_unknown"} {
		m := hosttest.Replies(hosttest.Use(call(tool, "")), hosttest.Say("done"))
		ctx, cancel := context.WithCancel(t.Context())
		s := openSession(t, startHost(t, m, "", ""), agent.Options{Tools: []host.LocalTool{{
			Tool: sdk.Tool{Name: tool, ReadOnly: tool == "read"},
			Handler: func(ctx context.Context, _ json.RawMessage) (*sdk.Result, error) {
				cancel()
				<-ctx.Done()
				return nil, ctx.Err()
			},
		}}})
		s.Ends(agent.UserAbort)(s.Run(ctx, "go"))
		cancel()
		s.Ask("next", agent.Completed)
		sent, err := json.Marshal(m.Requests()[1].Messages)
		must(t, err)
		hosttest.Contains(t, string(sent), want)
		s.Log()
	}
}

func TestEndingARunThatWaitsForTheModel(t *testing.T) {
	t.Parallel()
	var during func()
	const file = "packages: [{source: ./guard, hooks: {onFailure: %s}}]\n"
	site := newSite(t, fmt.Sprintf(file, "skip")+agentYAML(""), hosttest.Package("guard", testplugin.Pre))
	h := site.WithModel(stalledModel(func() { during() })).Start()
	s := openSession(t, h, agent.Options{})

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	during = func() {
		if _, err := s.Resume(ctx); err == nil {
			t.Error("a second run began beside the first")
		}
		cancel()
	}
	s.Ends(agent.UserAbort)(s.Run(ctx, "stall"))

	during = func() {
		site.Compose(fmt.Sprintf(file, "block") + agentYAML(""))
		must(t, h.Reload(t.Context()))
	}
	hosttest.Contains(t, s.Ask("stall", agent.Failed).Error, "blocking hook")
	s.Ask("next", agent.Completed)

	closed := make(chan error)
	during = func() { go func() { closed <- h.Close() }() }
	s.Ask("stall", agent.UserAbort)
	must(t, <-closed)
}

func TestRunsThatCannotBegin(t *testing.T) {
	t.Parallel()
	s := openSession(t, hosttest.New(t, "packages: []").Start(), agent.Options{})
	for prompt, want := range map[string]string{" \n": "empty", strings.Repeat("x", 5<<20): "limit", "hi": "agent.model"} {
		_, err := s.Run(t.Context(), prompt)
		hosttest.Contains(t, fmt.Sprint(err), want)
	}
	if _, err := s.Resume(t.Context()); !errors.Is(err, agent.ErrNoRun) {
		t.Errorf("Resume: %v", err)
	}
}
