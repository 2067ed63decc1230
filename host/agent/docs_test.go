package agent_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/script"
)

func TestThePagesExample(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/subagents.md")
	must(t, err)
	site := hosttest.New(t, "")
	for _, m := range regexp.MustCompile("(?ms)^```yaml (\\S+)\n(.*?)^```$").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1) {
		site.Write(m[1], []byte(m[2]))
	}
	site.Options.Providers = map[string]model.Factory{"script": script.New}
	s := openSession(t, site.Start(), agent.Options{})
	out := s.Ask("Where is the licence?", agent.Completed)
	if child := outcomeIn(t, s.Results()[0]); child.Text != "It is in LICENSE." || out.Text != "The explorer has found it." {
		t.Errorf("%+v after the child's %+v", out, child)
	}
}
