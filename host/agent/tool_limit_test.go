package agent_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// A limited is a model that takes only so many tools, and cannot be given one named odd.
type limited struct {
	*hosttest.Model
	tools int
}

func (l limited) MaxTools() int { return l.tools }

func (limited) CheckTool(t sdk.Tool) error {
	if t.Name == "odd" {
		return errors.New("it is odd")
	}
	return nil
}

// limitedSite returns a site with one package that has these tools. agentSettings continue a YAML flow mapping.
func limitedSite(t *testing.T, m limited, agentSettings, listing string, tools ...string) *hosttest.Site {
	file := fmt.Sprintf("packages: [{source: ./a}]\nagent: {model: {provider: fake, name: x}, %s}\nlisting: {%s}", agentSettings, listing)
	site := hosttest.New(t, file, hosttest.Package("a", tools...))
	site.Options.Providers = map[string]model.Factory{"fake": func(model.Config) (model.Provider, error) { return m, nil }}
	site.Lock()
	return site
}

func TestToolsThatPileUpPastTheLimitAreSearched(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(
		hosttest.Use(call("echo", `{}`)),
		hosttest.Say("the first phase is done"),
		hosttest.Use(call("find_tools", `{"query":"four"}`), wrapped("echo", `{}`), call("call_tool", `{}`)),
		hosttest.Say("done"),
	)
	const milestones = "milestones: {policy: auto_pass, phases: [{id: first, requiredEvidence: [echo], unlocks: [four]}]}"
	s := openSession(t, limitedSite(t, limited{m, 3}, milestones, "", "echo", "two", "three", "four").Open(), agent.Options{})
	s.Ask("go", agent.Completed)
	if got := namesOf(m.Requests()[0].Tools); len(got) != 3 || !slices.Contains(got, "echo") {
		t.Errorf("at the limit, the model was shown %v", got)
	}
	if got := namesOf(m.Requests()[2].Tools); !slices.Equal(got, []string{"find_tools", "call_tool"}) {
		t.Errorf("past the limit, the model was shown %v", got)
	}
	hosttest.Contains(t, s.Results()[1].Content, `{"tools":[{"name":"four"`)
	hosttest.Contains(t, s.Results()[3].Content, "they name no tool")
	if res := s.Results()[2]; res.IsError {
		t.Errorf("call_tool failed: %s", res.Content)
	}
}

func TestToolsThatAreAlwaysListedStopAtTheLimit(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(hosttest.Say("done"))
	site := limitedSite(t, limited{m, 3}, "", `mode: search, always: ["*"]`, "echo", "two")
	openSession(t, site.Open(), agent.Options{}).Ask("go", agent.Completed)
	if got := namesOf(m.Requests()[0].Tools); !slices.Equal(got, []string{"echo", "find_tools", "call_tool"}) {
		t.Errorf("the model was shown %v", got)
	}
}

func TestVerifyWarnsOfToolsThatTheModelCannotBeGiven(t *testing.T) {
	t.Parallel()
	report := limitedSite(t, limited{tools: 2}, "", "", "echo", "odd", "call_tool").Verify()
	for _, want := range []string{"can be given 2 tools, and not all 3", "the tool odd as it is: it is odd", "cannot call the tool call_tool"} {
		hosttest.Contains(t, fmt.Sprint(report.Warnings), want)
	}
	if report := limitedSite(t, limited{tools: 2}, "", "", "echo", "two").Verify(); len(report.Warnings) > 0 {
		t.Errorf("at the limit: %v", report.Warnings)
	}
}
