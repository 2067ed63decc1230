package mcpserver_test

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
)

func TestTheLogNamesTheClientThatAnswered(t *testing.T) {
	site := askingSite(t)
	h := site.Start().Host
	w := rawStdio(t, h)(stateless)
	asked := w.call("erase", nil)
	answers := fields{}
	for key := range asked.Result.InputRequests {
		answers[key] = approval
	}
	w.ask("tools/call", fields{
		"name": "erase", "requestState": asked.Result.RequestState, "inputResponses": answers,
		"_meta": fields{"io.modelcontextprotocol/clientInfo": fields{"name": strings.Repeat("é", 500), "version": "1"}},
	})

	state, err := host.OpenState(site.File, &site.Options)
	if err != nil {
		t.Fatal(err)
	}
	defer state.Close()
	session, err := state.FindSession(t.Context(), "last")
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	for e, err := range state.Log(t.Context(), session.ID, nil) {
		if err != nil {
			t.Fatal(err)
		}
		log.Write(e.Data)
	}
	hosttest.Contains(t, log.String(), `"approved":true,"responder":{"kind":"mcp_client","name":"`+strings.Repeat("é", 100)+`"}`)
}
