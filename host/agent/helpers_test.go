package agent_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/sdk"
)

// testingT is the part of testing.T that rapid.T also has, so that property tests can use the helpers.
type testingT interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func must(t testingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// agentYAML returns a composition's agent section that names the fake model and has the given members.
func agentYAML(members string) string {
	return "agent: {model: {provider: fake, name: x}, " + members + "}\n"
}

// startHost opens a host with no packages. members go in the composition's agent section, and more is appended
// to the composition.
func startHost(t testing.TB, m *hosttest.Model, members, more string) *hosttest.Host {
	t.Helper()
	return newSite(t, "packages: []\n"+agentYAML(members)+more).WithModel(m).Start()
}

func call(tool, arguments string) model.Call { return model.Call{Name: tool, Arguments: arguments} }

// localTool returns a tool that calls run. A tool named "read" is read-only, and one named "put" is
// idempotent.
func localTool(name string, run func(ctx context.Context, arguments string) *sdk.Result) host.LocalTool {
	return host.LocalTool{
		Tool: sdk.Tool{Name: name, ReadOnly: name == "read", Idempotent: name == "put"},
		Handler: func(ctx context.Context, arguments json.RawMessage) (*sdk.Result, error) {
			return run(ctx, string(arguments)), nil
		},
	}
}

// localTools returns the tools "read", "put" and "write". Each answers with its arguments or, if the arguments
// have a "fail" member, with an error of that kind. ran, unless it is nil, is told of each call.
func localTools(ran func(tool, arguments string)) (tools []host.LocalTool) {
	for _, name := range []string{"read", "put", "write"} {
		tools = append(tools, localTool(name, func(_ context.Context, arguments string) *sdk.Result {
			if ran != nil {
				ran(name, arguments)
			}
			var in struct{ Fail sdk.ErrorKind }
			if json.Unmarshal([]byte(arguments), &in) == nil && in.Fail != "" {
				return sdk.ErrorResult(in.Fail, "failed as told")
			}
			return &sdk.Result{Content: arguments}
		}))
	}
	return tools
}

// A testSession is an agent's session whose methods fail the test on an error.
type testSession struct {
	*agent.Session
	t    testingT
	host *hosttest.Host
}

// openSession opens a session that is closed when the test ends.
func openSession(t testingT, h *hosttest.Host, opts agent.Options) *testSession {
	t.Helper()
	s, err := agent.Open(t.Context(), h.Host, &opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return &testSession{Session: s, t: t, host: h}
}

// Ask runs a prompt, and fails the test unless the run ends for the reason want.
func (s *testSession) Ask(prompt string, want agent.Reason) *agent.Outcome {
	s.t.Helper()
	return s.Ends(want)(s.Run(s.t.Context(), prompt))
}

// Finish resumes the session's run, and fails the test unless the run ends for the reason want.
func (s *testSession) Finish(want agent.Reason) *agent.Outcome {
	s.t.Helper()
	return s.Ends(want)(s.Resume(s.t.Context()))
}

// Ends returns a function that takes the results of Run or Resume, and fails the test unless the run ended for
// the reason want.
func (s *testSession) Ends(want agent.Reason) func(*agent.Outcome, error) *agent.Outcome {
	return func(out *agent.Outcome, err error) *agent.Outcome {
		s.t.Helper()
		must(s.t, err)
		if out.Reason != want || (out.Error == "") != (want == agent.Completed) {
			s.t.Fatalf("the run ended with %.600v, want %s", fmt.Sprintf("%+v", *out), want)
		}
		return out
	}
}

// Results returns the tool results in the session's history.
func (s *testSession) Results() (results []*sdk.Result) {
	for _, m := range s.History() {
		if m.Result != nil {
			results = append(results, m.Result)
		}
	}
	return results
}

// Log closes the session and returns its stored log. It checks that the log has no gap and no unfinished run,
// that every call has exactly one result, and that the history pairs each call with its result.
func (s *testSession) Log() []journal.Event {
	s.t.Helper()
	must(s.t, s.Close())
	log := logOf(s.t, s.host, s.ID())
	results := map[string]int{}
	for _, reply := range eventsOf[journal.LLMCompleted](log) {
		for _, c := range reply.Calls {
			results[c.ID] = 0
		}
	}
	for _, e := range eventsOf[journal.ToolRequested](log) {
		results[e.CallID] = 0
	}
	for _, e := range eventsOf[journal.ToolCompleted](log) {
		results[e.CallID]++
	}
	for id, n := range results {
		if n != 1 {
			s.t.Errorf("the call %s has %d results", id, n)
		}
	}
	if unfinished, _, err := journal.Unfinished(s.t.Context(), storeOf(s.t, s.host), s.ID()); unfinished || err != nil {
		s.t.Errorf("Unfinished = %v, %v", unfinished, err)
	}
	next := model.Message{Message: sdk.Message{Role: sdk.RoleUser, Text: "next"}}
	must(s.t, waterfall.CheckMessages(append(slices.Clone(s.History()), next)))
	return log
}

// logOf returns a session's stored log, and fails the test if an event is missing from it.
func logOf(t testingT, h *hosttest.Host, id string) (log []journal.Event) {
	t.Helper()
	for e, err := range journal.Read(t.Context(), storeOf(t, h), id, 0) {
		must(t, err)
		log = append(log, e)
		if e.Seq != uint64(len(log)) {
			t.Fatalf("event %d stands where %d belongs", e.Seq, len(log))
		}
	}
	return log
}

// eventsOf returns the data of the log's events of type D. It skips events that cannot be decoded.
func eventsOf[D journal.Data](log []journal.Event) (all []D) {
	var zero D
	for _, e := range log {
		if e.Kind != zero.Kind() {
			continue
		}
		if data, err := journal.Decode[D](e); err == nil {
			all = append(all, data)
		}
	}
	return all
}

// storeOf returns the store in which a host keeps its sessions.
func storeOf(t testingT, h *hosttest.Host) store.Store {
	t.Helper()
	s, err := h.OpenSession(t.Context(), nil)
	must(t, err)
	must(t, s.Close())
	return (*run.Session)(s).Folder().Store
}

// plantLog stores events, with their times, as the log of a new session, and returns the session's id.
func plantLog(t testingT, h *hosttest.Host, log []journal.Event) string {
	t.Helper()
	id := rand.Text()
	plantSession(t, h, id, `"kind":"agent"`, log)
	return id
}

// plantSession stores a session's record, which has the given JSON members besides its id, and its log.
func plantSession(t testingT, h *hosttest.Host, id, members string, log []journal.Event) {
	t.Helper()
	var chunk []byte
	for _, e := range log {
		line, err := json.Marshal(e)
		must(t, err)
		chunk = append(append(chunk, line...), '\n')
	}
	must(t, storeOf(t, h).Apply(t.Context(), store.Batch{Writes: []store.Write{
		store.Set("session/"+id, fmt.Appendf(nil, `{"id":%q,%s}`, id, members)),
		store.Set(fmt.Sprintf("log/%s/%016x", id, len(log)), chunk),
	}}))
}

// Synced returns how many of the session's events would survive the loss of power now.
func (s *testSession) Synced() int {
	return int(agent.JournalOf(s.Session).Synced())
}
