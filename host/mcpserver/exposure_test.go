package mcpserver_test

import (
	"fmt"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

func exposing(does, onFailure string) string {
	return fmt.Sprintf(`packages:
- {source: ./a, grants: {tools: ["*"], model: true}}
- {source: ./b, config: {on: {agent/tool-exposure: %s}}, hooks: {onFailure: %s}}
agent: {model: {provider: fake, name: x}}`, does, onFailure)
}

func exposingSite(t *testing.T, yaml string) *hosttest.Site {
	a := hosttest.Package("a", "echo", "erase")
	site := hosttest.New(t, yaml, a, hosttest.Package("b", testplugin.Exposure, testplugin.PreStep))
	site.Declare("a", a, map[string]any{"permissions": []string{"tools", "model"}})
	return site.WithModel(hosttest.Replies())
}

func (c *client) wording() (listed string) {
	c.t.Helper()
	for _, tool := range c.tools() {
		listed += fmt.Sprintf("%s: %s\n", tool.Name, tool.Description)
	}
	return listed
}

func TestExposureApplies(t *testing.T) {
	site := exposingSite(t, exposing("{do: hide, text: erase}", "skip"))
	h := site.Start()
	c := connect(t, overStdio(t, h.Host), nil)
	relayed := map[string]any{"do": "relay", "text": "erase", "then": step{Do: "say", Text: "erased"}}

	c.call("erase", nil).fails(sdk.KindDenied, "a hook has hidden it")
	c.call("echo", relayed).fails(sdk.KindRecoverable, "a hook has hidden it")
	equal(t, c.wording(), "echo: Does as it is told.\n")
	// A run that does not come through MCP asks no agent/tool-exposure hook, so it can still call the hidden
	// tool.
	h.Run(nil).Call("erase", "{}").OK()

	site.Compose(exposing("{do: say, text: Reworded.}", "skip"))
	check(t, h.Reload(t.Context()))
	receive(t, c.changes)
	equal(t, c.wording(), "echo: Reworded.\nerase: Does as it is told.\n")
	equal(t, c.call("echo", relayed).ok(), "erased")
}

func TestExposureFails(t *testing.T) {
	c := connect(t, overStdio(t, exposingSite(t, exposing("{do: fail, text: oops}", "skip")).Start().Host), nil)
	equal(t, len(c.tools()), 2)
	c.call("erase", nil).ok()

	c = connect(t, overStdio(t, exposingSite(t, exposing("{do: fail, text: oops}", "block")).Start().Host), nil)
	_, err := c.ListTools(t.Context(), nil)
	hosttest.Contains(t, fmt.Sprint(err), "the agent/tool-exposure hook of package b failed")
	c.call("erase", nil).fails(sdk.KindHookFailed, "erase did not run")
}

func TestAToolAsksTheModel(t *testing.T) {
	c := connect(t, overStdio(t, exposingSite(t, exposing("{}", "skip")).Start().Host), nil)
	hosttest.Contains(t, c.call("echo", step{Do: "complete", Text: "hello"}).ok(), "Text:binding")
}
