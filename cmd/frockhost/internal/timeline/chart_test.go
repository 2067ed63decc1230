package timeline

import (
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
)

// logs holds each session's events, as lines of a time, a kind and data.
type logs map[string]string

func (l logs) source(id string) iter.Seq2[host.LogEvent, error] {
	return func(yield func(host.LogEvent, error) bool) {
		log, ok := l[id]
		if !ok {
			yield(host.LogEvent{}, host.ErrNoSession)
		}
		for line := range strings.Lines(log) {
			fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
			at, err := time.ParseDuration(fields[0])
			if !yield(host.LogEvent{Time: time.Unix(1e9, 0).Add(at), Kind: fields[1], Data: []byte(fields[2])}, err) {
				return
			}
		}
	}
}

var everything = logs{
	"main": `0ms run_started {"prompt":"Tidy up"}
1ms checkpoint_taken {"step":1}
2ms speculation_started {"callId":"s","tool":"get"}
3ms speculation_started {"callId":"w","tool":"peek"}
4ms speculation_ended {"callId":"w"}
10ms llm_completed {"stop":"tool_use","usage":{"input":90,"output":10},"micros":9000}
10ms tool_requested {"callId":"a","tool":"run_code"}
11ms tool_requested {"callId":"b","parentId":"a","tool":"get"}
12ms speculation_ended {"callId":"s"}
12ms speculation_claimed {"callId":"b","speculativeId":"s","savedMicros":9000}
14ms hook_applied {"callId":"b","package":"redact","event":"tools/post-execute","outcome":"replaced","change":"9 to 3 bytes","micros":2000}
14ms tool_completed {"callId":"b","result":{"content":"needle"}}
15ms permission_requested {"callId":"a","reason":"sure?"}
18ms permission_resolved {"callId":"a"}
18ms tool_denied {"callId":"a","by":"user","reason":"no"}
19ms tool_completed {"callId":"a","result":{"isError":true,"errorKind":"fatal"}}
19ms speculation_summary {"step":1,"hits":1,"wasted":1,"savedMicros":9000}
20ms rolled_back {"step":1,"reason":"fatal_tool_error"}
21ms hook_failed {"package":"coach","event":"agent/pre-step","micros":1000}
21ms checkpoint_taken {"step":2}
22ms tool_requested {"callId":"c","tool":"spawn_agent"}
23ms agent_spawned {"callId":"c","sessionId":"kid","agent":"scout"}
1h30ms run_started {"resumed":true}
1h35ms agent_finished {"callId":"c","sessionId":"kid","reason":"completed"}
1h36ms compressed {"action":"snip"}
1h37ms milestone_advanced {"phase":"plan","by":"tool"}
1h38ms later_kind [1]
1h40ms run_terminal {"reason":"completed"}`,
	"kid": `24ms run_started {"prompt":"Look"}
25ms tool_requested {"callId":"a","tool":"slow"}
30ms agent_spawned {"sessionId":"gone","agent":"lost"}
1h31ms run_started {"resumed":true}
1h34ms run_terminal {"reason":"completed"}`,
}

func TestChart(t *testing.T) {
	const want = `
0-30 run: Tidy up [cut off]
  1-20 step 1 []
    1-10 model: reply [tool_use]
    2-12 speculate get [hit]
    3-4 speculate peek [wasted]
    10-19 run_code [error (fatal)]
      11-14 get [ok]
        12-12 speculation hit, saving 9ms []
        12-14 redact tools/post-execute [9 to 3 bytes]
      15-18 asked: sure? [not approved]
      18-18 denied by user: no []
    19-19 speculation in step 1: 1 hit, 0 missed, 1 wasted, 9ms saved []
    20-20 step 1 rolled back (fatal_tool_error) []
  20-21 coach agent/pre-step [failed]
  21-30 step 2 []
    22-30 spawn_agent [cut off]
      23-35 sub-agent scout [completed]
        24-30 run: Look [cut off]
          25-30 slow [cut off]
          30-30 sub-agent lost [cut off]
            30-30 its log cannot be read: no such session []
        31-34 run, resumed [completed]
30-40 run, resumed [completed]
  36-36 history compacted by snip, from 0 tokens to 0 (events 0 to 0) []
  37-37 milestone plan passed (tool) [passed]
  38-38 later_kind [1] []`
	c, err := build(host.StoredSession{ID: "main"}, everything.source)
	if err != nil {
		t.Fatal(err)
	}
	var got string
	for _, s := range c.Rows {
		got += fmt.Sprintf("\n%s%d-%d %s [%s]", strings.Repeat("  ", s.Depth), s.From/1000, s.To/1000, s.Label, s.Status)
	}
	if got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
	if len(c.Gaps) != 1 || c.Gaps[0].At != 30_000 || c.Gaps[0].Length != time.Hour.Microseconds() || c.Length != 40_000 {
		t.Errorf("the axis is %d long, with the gaps %+v", c.Length, c.Gaps)
	}
	if want := (totals{Events: 33, Tokens: 100, Hits: 1, Wasted: 1, Saved: 9000}); c.Totals != want {
		t.Errorf("the totals are %+v, want %+v", c.Totals, want)
	}
}

func TestACallOfAnOpenSessionIsRunning(t *testing.T) {
	c, err := build(host.StoredSession{ID: "s", Open: true}, logs{"s": `0s tool_requested {"callId":"a"}`}.source)
	if err != nil || c.Rows[0].Status != "running" {
		t.Errorf("got %+v, %v", c, err)
	}
}
