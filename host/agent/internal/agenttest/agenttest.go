// Package agenttest runs agent sessions on a real host for tests, and cuts their logs short.
package agenttest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/events"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/inner"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/sdk"
)

// T is what a test and a property both offer.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// YAML returns an agent section that names the fake model, with more members.
func YAML(members string) string {
	return "agent: {model: {provider: fake, name: x}, " + members + "}\n"
}

// Start opens a host with no packages. members are those of [YAML], and more is the rest of the file.
func Start(t testing.TB, m *hosttest.Model, members, more string) *hosttest.Host {
	t.Helper()
	return hosttest.New(t, "packages: []\n"+YAML(members)+more).WithModel(m).Start()
}

// Call returns a call with no id.
func Call(tool, arguments string) model.Call { return model.Call{Name: tool, Arguments: arguments} }

// Tool returns a local tool. One named "read" is read-only, and one named "put" is idempotent.
func Tool(name string, run func(ctx context.Context, arguments string) *sdk.Result) host.LocalTool {
	return host.LocalTool{
		Tool: sdk.Tool{Name: name, ReadOnly: name == "read", Idempotent: name == "put"},
		Handler: func(ctx context.Context, arguments json.RawMessage) (*sdk.Result, error) {
			return run(ctx, string(arguments)), nil
		},
	}
}

// Tools returns "read", "put" and "write". Each answers with its arguments, or if those have a
// "fail", with an error of that kind. ran, unless nil, is told of each call.
func Tools(ran func(tool, arguments string)) (tools []host.LocalTool) {
	for _, name := range []string{"read", "put", "write"} {
		tools = append(tools, Tool(name, func(_ context.Context, arguments string) *sdk.Result {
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

// A Session is an agent's session whose methods fail the test on an error.
type Session struct {
	*agent.Session
	t    T
	host *hosttest.Host
}

// Open opens a session until the test ends.
func Open(t T, h *hosttest.Host, opts agent.Options) *Session {
	t.Helper()
	s, err := agent.Open(t.Context(), h.Host, &opts)
	Must(t, err)
	t.Cleanup(func() { Must(t, s.Close()) })
	return &Session{Session: s, t: t, host: h}
}

// Ask runs a prompt, which must end for this reason.
func (s *Session) Ask(prompt string, want agent.Reason) *agent.Outcome {
	s.t.Helper()
	return s.Ends(want)(s.Run(s.t.Context(), prompt))
}

// Finish resumes the run, which must end for this reason.
func (s *Session) Finish(want agent.Reason) *agent.Outcome {
	s.t.Helper()
	return s.Ends(want)(s.Resume(s.t.Context()))
}

// Ends returns a check of what Run or Resume returns.
func (s *Session) Ends(want agent.Reason) func(*agent.Outcome, error) *agent.Outcome {
	return func(out *agent.Outcome, err error) *agent.Outcome {
		s.t.Helper()
		Must(s.t, err)
		if out.Reason != want || (out.Error == "") != (want == agent.Completed) {
			s.t.Fatalf("the run ended with %.600v, want %s", fmt.Sprintf("%+v", *out), want)
		}
		return out
	}
}

// Results returns the results in the history.
func (s *Session) Results() (results []*sdk.Result) {
	for _, m := range s.History() {
		if m.Result != nil {
			results = append(results, m.Result)
		}
	}
	return results
}

// Log closes the session and returns its stored log. It checks that the log has no gap and leaves
// nothing unfinished, that every call has exactly one result, and that the history pairs them.
func (s *Session) Log() []journal.Event {
	s.t.Helper()
	Must(s.t, s.Close())
	db := Store(s.t, s.host)
	var log []journal.Event
	for e, err := range journal.Read(s.t.Context(), db, s.ID(), 0) {
		Must(s.t, err)
		if log = append(log, e); e.Seq != uint64(len(log)) {
			s.t.Fatalf("event %d stands where %d belongs", e.Seq, len(log))
		}
	}
	results := map[string]int{}
	for _, reply := range All[journal.LLMCompleted](log) {
		for _, c := range reply.Calls {
			results[c.ID] = 0
		}
	}
	for _, e := range All[journal.ToolRequested](log) {
		results[e.CallID] = 0
	}
	for _, e := range All[journal.ToolCompleted](log) {
		results[e.CallID]++
	}
	for id, n := range results {
		if n != 1 {
			s.t.Errorf("the call %s has %d results", id, n)
		}
	}
	if unfinished, _, err := journal.Unfinished(s.t.Context(), db, s.ID()); unfinished || err != nil {
		s.t.Errorf("Unfinished = %v, %v", unfinished, err)
	}
	next := model.Message{Message: sdk.Message{Role: sdk.RoleUser, Text: "next"}}
	Must(s.t, events.CheckMessages(append(slices.Clone(s.History()), next)))
	return log
}

// All returns the events of one kind that can be decoded.
func All[D journal.Data](log []journal.Event) (all []D) {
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

// Store returns a host's store.
func Store(t T, h *hosttest.Host) store.Store {
	t.Helper()
	s, err := h.OpenSession(t.Context(), nil)
	Must(t, err)
	Must(t, s.Close())
	return inner.SessionOf(s).Store
}

// Plant stores events, times and all, as the log of a new session, and returns its id.
func Plant(t T, h *hosttest.Host, log []journal.Event) string {
	t.Helper()
	id := rand.Text()
	var chunk []byte
	for _, e := range log {
		line, err := json.Marshal(e)
		Must(t, err)
		chunk = append(append(chunk, line...), '\n')
	}
	Must(t, Store(t, h).Apply(t.Context(), store.Batch{Writes: []store.Write{
		store.Set("session/"+id, fmt.Appendf(nil, `{"id":%q,"kind":"agent"}`, id)),
		store.Set(fmt.Sprintf("log/%s/%016x", id, len(log)), chunk),
	}}))
	return id
}

// writers holds the journal that each session was last opened with, by id.
var writers sync.Map

func init() {
	sessionOf := inner.SessionOf
	inner.SessionOf = func(session any) inner.Session {
		in := sessionOf(session)
		writers.Store(in.Journal.Session().ID, in.Journal)
		return in
	}
}

// Synced returns how many of the session's events would survive the loss of power now.
func (s *Session) Synced() int {
	w, _ := writers.Load(s.ID())
	return int(w.(*journal.Writer).Synced())
}
