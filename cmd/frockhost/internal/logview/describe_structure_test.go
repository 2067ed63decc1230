package logview

import (
	"errors"
	"iter"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
)

func TestSubagentsAndMilestones(t *testing.T) {
	const log = `tool_requested {"callId":"a","tool":"spawn_agent","arguments":{}}
agent_spawned {"callId":"a","sessionId":"kid","agent":"scout","role":"explore","isolation":"worktree","inherit":"none"}
agent_finished {"callId":"a","sessionId":"kid","reason":"completed","steps":2,"totalTokens":9,"branch":"b"}
hook_applied {"callId":"a","package":"p","event":"tools/post-execute","outcome":"replaced","change":"9 to 3 bytes","micros":1}
tool_completed {"callId":"a","result":{}}
milestone_blocked {"phase":"plan","attempt":1,"reason":"no plan"}
milestone_evidence {"phase":"plan","required":"write_*"}
milestone_advanced {"phase":"plan","next":"ship","by":"tool"}
capability_changed {"phase":"plan","unlocked":["deploy","tag"]}`
	const want = `
#1 call spawn_agent {}
  sub-agent scout (explore, worktree, inherits none) in session kid
    #2 call read {}
      no result is logged
    its log cannot be read: damaged
  sub-agent kid ended as completed at step 2, with 9 tokens, on branch b
  hook p tools/post-execute: replaced in 1µs: 9 to 3 bytes
  ok in 4ms
milestone plan blocked at attempt 1: no plan
milestone plan has its evidence for write_*
milestone plan passed (tool); next is ship
milestone plan unlocked deploy, tag
`
	source := func(string) iter.Seq2[host.LogEvent, error] {
		return func(yield func(host.LogEvent, error) bool) {
			sameID := host.LogEvent{Time: time.Unix(1, 0), Kind: "tool_requested", Data: []byte(`{"callId":"a","tool":"read","arguments":{}}`)}
			_ = yield(sameID, nil) && yield(host.LogEvent{}, errors.New("damaged"))
		}
	}
	if got := layOut(func(emit func(string)) *Tree { return NewWithSubagents(emit, source) }, log); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}
