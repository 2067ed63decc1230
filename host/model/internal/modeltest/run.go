package modeltest

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	"github.com/frockhost/frockhost/sdk"
)

// run has the agent answer a prompt with the model that s serves, and counts the tool calls that ran.
func (a API) run(t *testing.T, s *fakeapi.Server) (_ *agent.Outcome, ran int) {
	t.Helper()
	site := hosttest.New(t, "agent: {model: {"+s.Settings("m")+"}}")
	site.Options.Providers = map[string]model.Factory{a.Name: func(c model.Config) (model.Provider, error) {
		c.Getenv = nil // Without Getenv, the provider cannot pick up a real key from the environment.
		return a.New(c)
	}}
	site.Lock()

	var calls atomic.Int64
	var tools []host.LocalTool
	for _, name := range []string{"add", "multiply", "weather", "get_weather", "make_file"} {
		tools = append(tools, host.LocalTool{
			Tool: sdk.Tool{Name: name, InputSchema: []byte(`{"type":"object"}`)},
			Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
				calls.Add(1)
				return &sdk.Result{Content: "done"}, nil
			},
		})
	}
	session, err := agent.Open(t.Context(), site.Open().Host, &agent.Options{Tools: tools})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	outcome, err := session.Run(t.Context(), "Hi")
	if err != nil {
		t.Fatal(err)
	}
	return outcome, int(calls.Load())
}

// TestFailures checks, through the agent, that each kind of API failure ends in a retry that works or in a
// clear error.
func (a API) TestFailures(t *testing.T) {
	overload := `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
	begun := a.Hello[:strings.Index(a.Hello, "\n\n")+2]
	for name, first := range map[string]fakeapi.Response{
		"rate limit":          {Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"0.1"}}},
		"server error":        {Status: http.StatusInternalServerError},
		"overload":            {Status: 529, Body: overload},
		"overload mid-stream": {Body: begun + Events(overload)},
		"dropped":             {Body: begun},
		"dropped mid-event":   {Body: a.Hello[:len(begun)+12]},
		"no body":             {},
		"empty reply":         {Body: a.Empty},
		"cut-off call":        {Body: a.CutOff},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if outcome, ran := a.run(t, a.Serve(t, first, fakeapi.Response{Body: a.Hello})); outcome.Reason != agent.Completed || outcome.Text != "Hello" || ran != 0 {
				t.Errorf("got %+v, and %d calls ran", outcome, ran)
			}
		})
	}
	tooLong := fakeapi.Response{Status: http.StatusBadRequest, Body: `{"error":{"message":"prompt is too long"}}`}
	for says, responses := range map[string][]fakeapi.Response{
		"agent.model.apiKey":        {{Status: http.StatusUnauthorized}},
		"agent.model.contextWindow": {tooLong, tooLong},
	} {
		t.Run(says, func(t *testing.T) {
			if outcome, _ := a.run(t, a.Serve(t, responses...)); outcome.Reason != agent.Failed || !strings.Contains(outcome.Error, says) {
				t.Errorf("got %+v", outcome)
			}
		})
	}
}
