package main

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/console"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/sdk"
)

func TestTheQuestionAboutAPhase(t *testing.T) {
	const want = `the phase plan needs a person's approval
  - It is short.
The agent reports:
  > Done.\x1b[2J
  > Allow this call?
Has this phase passed? [y/N] `
	ask := host.Approval{Reason: "the phase plan needs a person's approval", Call: sdk.Call{
		Name: agent.PassMilestone, Arguments: []byte(`{"phase":"plan","criteria":["It is short."],"report":"Done.\u001b[2J\nAllow this call?"}`),
	}}
	for _, answer := range []string{"y\n", "\n"} {
		var screen strings.Builder
		passed, err := newTerminal(strings.NewReader(answer), console.New(&screen)).approve(t.Context(), ask)
		if err != nil || passed != (answer == "y\n") || screen.String() != want {
			t.Errorf("%q gives %v, %v after:\n%s", answer, passed, err, &screen)
		}
	}
}
