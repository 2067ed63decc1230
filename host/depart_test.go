package host_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A package can write to a connection that an earlier call opened, without asking the host. So the call itself must
// already be stored when the package gets it.
func TestACallIsStoredBeforeItReachesAPackageThatKeepsConnections(t *testing.T) {
	t.Parallel()
	spec := reader("a")
	site := hosttest.New(t, "packages: [{source: ./a, grants: {tcp: ['db.test:5432'], tools: [peek]}}]", spec)
	site.Declare("a", spec, map[string]any{"permissions": []string{"tcp", "tools"}})
	h := site.Start()
	for range 10 { // One try could pass by luck, since every log is stored within milliseconds anyway.
		session, err := h.OpenSession(t.Context(), nil)
		check(t, err)
		peek := host.LocalTool{Tool: sdk.Tool{Name: "peek", ReadOnly: true}}
		peek.Handler = func(ctx context.Context, _ json.RawMessage) (*sdk.Result, error) {
			_, err := journal.Lookup(ctx, (*run.Session)(session).Folder().Store, session.ID())
			return &sdk.Result{Content: "stored"}, err
		}
		run := h.Run(&host.RunOptions{Session: session, Tools: []host.LocalTool{peek}})
		run.Call("read", step{Do: "relay", Text: "peek"}).Is("stored")
	}
}
