package logview

import "testing"

func TestTheLogSaysWhoAnsweredAndWhatATaskWasGiven(t *testing.T) {
	const log = `run_started {"runId":"r","prompt":"Go","provider":"p","model":"m","criteria":["Short","True"]}
permission_resolved {"approved":true}
tool_allowed {"tool":"rm","responder":{"kind":"terminal","name":"zoe"}}
permission_resolved {"approved":true,"responder":{"kind":"session"}}
permission_resolved {"approved":true,"responder":{"kind":"program"}}
permission_resolved {"approved":false,"responder":{"kind":"mcp_client","name":"editor"}}
permission_resolved {"approved":false,"responder":{"kind":"nobody"}}
agent_spawned {"sessionId":"c","agent":"a","role":"custom","isolation":"none","inherit":"none","tools":["ls","rm"],"metadata":{"n":1}}
agent_spawned {"sessionId":"d","agent":"a","role":"custom","isolation":"none","inherit":"none","tools":[]}`
	const want = `
run r [m (p)]: Go [criteria: Short; True]
approved
rm is allowed for the rest of the session at the terminal (zoe)
approved by the session's standing answer
approved by the embedding program
not approved by an MCP client (editor)
not approved: nobody answered
sub-agent a (custom, none, inherits none) in session c [tools: ls, rm] [metadata: {"n":1}]
sub-agent a (custom, none, inherits none) in session d [tools: none]
`
	if got := layOut(newTree, log); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}
