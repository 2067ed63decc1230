//go:build linux

package mcpclient_test

import (
	"context"
	"net"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host/mcpserver"
)

func TestAClientIsToldOfAWithdrawal(t *testing.T) {
	h := newSite(t, "packages: [{source: ./srv}]").Start()
	ours, theirs := net.Pipe()
	served := make(chan error)
	go func() { served <- mcpserver.ServeStdio(t.Context(), h.Host, theirs, theirs, nil) }()
	changed, announce := context.WithCancel(t.Context())
	defer announce()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { announce() },
	})
	session, err := client.Connect(t.Context(), &mcp.IOTransport{Reader: ours, Writer: ours}, nil)
	must(t, err)
	count := func() int {
		listed, err := session.ListTools(t.Context(), nil)
		must(t, err)
		return len(listed.Tools)
	}

	equal(t, count(), 3)
	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "do", Arguments: step{"become", "drifted"}})
	must(t, err)
	<-changed.Done()
	equal(t, count(), 2)
	// Closing the session closes its one pipe twice, so the error is expected.
	_ = session.Close()
	<-served
}
