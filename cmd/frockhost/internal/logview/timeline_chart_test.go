package logview

import (
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
)

// origin is the time from which the times in the test logs count.
var origin = time.Unix(1e9, 0)

// logs maps a session's id to its log. Each line of a log is a time, a kind of event and its data.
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
			if !yield(host.LogEvent{Time: origin.Add(at), Kind: fields[1], Data: []byte(fields[2])}, err) {
				return
			}
		}
	}
}

// chart builds a session's chart as it would be at the time now after origin.
func (l logs) chart(t *testing.T, session host.StoredSession, now time.Duration) *chart {
	t.Helper()
	c, err := build(session, l.source, origin.Add(now))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// expectRows compares each row's place on the axis, in milliseconds, its label and its status.
func expectRows(t *testing.T, c *chart, want string) {
	t.Helper()
	var got string
	for _, s := range c.Rows {
		got += fmt.Sprintf("\n%s%d-%d %s [%s]", strings.Repeat("  ", s.Depth), s.From/1000, s.To/1000, s.Label, s.Status)
	}
	if got != want {
		t.Errorf("got%s\nwant%s", got, want)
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
      23-30 sub-agent scout [cut off]
        24-30 run: Look [cut off]
          25-30 slow [cut off]
          30-30 sub-agent lost [cut off]
            30-30 its log cannot be read: no such session []
30-40 run, resumed [completed]
  31-35 sub-agent scout, resumed [completed]
    31-34 run, resumed [completed]
  36-36 history compacted by snip, from 0 tokens to 0 (events 0 to 0) []
  37-37 milestone plan passed (tool) [passed]
  38-38 later_kind [1] []`
	c := everything.chart(t, host.StoredSession{ID: "main"}, 0)
	expectRows(t, c, want)
	if len(c.Gaps) != 1 || c.Gaps[0].At != 30_000 || c.Gaps[0].Length != time.Hour.Microseconds() || c.Length != 40_000 {
		t.Errorf("the axis is %d long, with the gaps %+v", c.Length, c.Gaps)
	}
	if want := (totals{Events: 33, Tokens: 100, Agents: 2, Hits: 1, Wasted: 1, Saved: 9000}); c.Totals != want {
		t.Errorf("the totals are %+v, want %+v", c.Totals, want)
	}
}

func TestARunningCallHasItsTimeSoFar(t *testing.T) {
	l := logs{"s": `0s tool_requested {"callId":"a","tool":"sleep"}`}
	expectRows(t, l.chart(t, host.StoredSession{ID: "s", Open: true}, 2*time.Second), "\n0-2000 sleep [running]")
}

func TestNoRowCountsDowntime(t *testing.T) {
	// In this log a run is killed while two sub-agents work. An hour later it is resumed, and so is one of the
	// sub-agents.
	l := logs{
		"main": `0ms run_started {"prompt":"Go"}
1ms tool_requested {"callId":"a","tool":"spawn_agent"}
2ms agent_spawned {"callId":"a","sessionId":"first","agent":"first"}
3ms agent_spawned {"sessionId":"second","agent":"second"}
1h run_started {"resumed":true}
1h1ms tool_requested {"callId":"a","tool":"spawn_agent"}`,
		"first": `4ms run_started {"prompt":"One"}
20ms checkpoint_taken {"step":1}
1h2ms run_started {"resumed":true}
1h30ms checkpoint_taken {"step":2}`,
		"second": `5ms run_started {"prompt":"Two"}`,
	}
	const want = `
0-20 run: Go [cut off]
  1-20 spawn_agent [cut off]
    2-20 sub-agent first [cut off]
      4-20 run: One [cut off]
        20-20 step 1 []
  3-20 sub-agent second [cut off]
    5-5 run: Two [cut off]
20-%[1]d run, resumed [%[2]s]
  21-%[1]d spawn_agent [%[2]s]
    22-%[1]d sub-agent first, resumed [%[2]s]
      22-%[1]d run, resumed [%[2]s]
        50-%[1]d step 2 []`
	now := time.Hour + 2*time.Second
	expectRows(t, l.chart(t, host.StoredSession{ID: "main"}, now), fmt.Sprintf(want, 50, "cut off"))
	expectRows(t, l.chart(t, host.StoredSession{ID: "main", Open: true}, now), fmt.Sprintf(want, 2020, "running"))
}

var retried = logs{"main": `0ms run_started {"prompt":"Go"}
30ms llm_completed {"purpose":"discarded","usage":{"input":7}}
30ms llm_failed {"attempt":1,"errorKind":"transient","message":"overloaded","micros":29000,"retryMicros":400000}
450ms llm_completed {"stop":"end_turn","usage":{"input":5},"micros":20000}
451ms run_terminal {"reason":"completed"}`}

func TestEachAttemptAtAReplyHasARow(t *testing.T) {
	c := retried.chart(t, host.StoredSession{ID: "main"}, 0)
	expectRows(t, c, `
0-451 run: Go [completed]
  1-30 model: reply [failed (transient)]
  30-30 7 tokens spent on a reply that was discarded []
  430-450 model: reply [end_turn]`)
	if !c.Rows[1].Problem || c.Totals.Tokens != 12 {
		t.Errorf("the failure is %+v, and the totals are %+v", c.Rows[1], c.Totals)
	}
}

// manyCalls returns a log of n calls with long results, and then of one that fails with a message.
func manyCalls(n int, arguments, message string) logs {
	var log strings.Builder
	output := strings.Repeat("x", forOthers.each+1)
	for i := range n {
		fmt.Fprintf(&log, `%[1]ds tool_requested {"callId":"%[1]d","tool":"tool_%[1]d"}
%[1]ds5ms tool_completed {"callId":"%[1]d","result":{"content":"%[2]s"}}
`, i, output)
	}
	fmt.Fprintf(&log, `%[1]ds tool_requested {"callId":"z","tool":"build","rawArguments":%[2]q}
%[1]ds5ms tool_completed {"callId":"z","result":{"content":%[3]q,"isError":true,"errorKind":"recoverable"}}`, n, arguments, message)
	return logs{"main": log.String()}
}

func TestSuccessesTakeNoRoomFromALateError(t *testing.T) {
	arguments, message := strings.Repeat("a", 4000), strings.Repeat("at é\n", 9000)
	rows := manyCalls(2048, arguments, message).chart(t, host.StoredSession{ID: "main"}, 0).Rows
	if got := rows[2048].Details; got[0].Text != arguments || got[1].Text != message {
		t.Errorf("the error has %d of %d bytes, and its arguments %d of %d", len(got[1].Text), len(message), len(got[0].Text), len(arguments))
	}
	want := strings.Repeat("x", 2048) + "… (4097 bytes in all; log --json has them)"
	if first, last := rows[0].Details[0].Text, rows[2047].Details[0].Text; first != want || last != want {
		t.Errorf("the first and last successes have %d and %d bytes, want %d", len(first), len(last), len(want))
	}
}
