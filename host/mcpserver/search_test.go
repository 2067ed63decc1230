package mcpserver_test

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

func TestSearchReplacesTheList(t *testing.T) {
	eachTransport(t, func(t *testing.T, via transport) {
		const packages = "packages: [{source: ./a}]\npolicy: {rules: [{tool: risky, action: ask}, {tool: banned, action: deny}]}\n"
		site := hosttest.New(t, packages, hosttest.Package("a", "echo", "risky", "banned"))
		h := site.Start().Host
		asked := make(chan string, 1)
		c := connect(t, via(t, h), func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			asked <- req.Params.Message
			return approval, nil
		})
		equal(t, names(c.tools()), "echo risky banned")
		if _, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "find_tools"}); err == nil {
			t.Error("find_tools is served while every tool is listed")
		}

		site.Compose(packages + "listing: {mode: search, always: [echo]}")
		check(t, h.Reload(t.Context()))
		receive(t, c.changes)
		equal(t, names(c.tools()), "echo find_tools call_tool")
		found := c.call("find_tools", map[string]string{"query": "told"}).ok()
		if !strings.Contains(found, `"risky"`) || strings.Contains(found, "banned") {
			t.Errorf("the search found %s", found)
		}
		through := func(tool string) result {
			return c.call("call_tool", map[string]any{"name": tool, "arguments": step{Do: "say", Text: "hi"}})
		}
		equal(t, through("risky").ok(), "hi")
		hosttest.Contains(t, receive(t, asked), "call to risky")
		through("banned").fails(sdk.KindDenied, "banned was denied by policy")
		through("ecko").fails(sdk.KindRecoverable, `did you mean "echo"`)
		c.call("find_tools", nil).fails(sdk.KindRecoverable, "query")
	})
}
