package logview

import "testing"

const run = `run_started {"runId":"r","prompt":"Tidy up","provider":"anthropic","model":"m"}
hook_applied {"package":"coach","event":"agent/pre-step","outcome":"unchanged","micros":5}
checkpoint_taken {"step":1,"inputs":["Tidy up"]}
hook_applied {"package":"coach","event":"agent/tool-exposure","outcome":"replaced","micros":7}
llm_failed {"attempt":1,"errorKind":"transient","message":"overloaded","micros":3000,"retryMicros":400000}
llm_completed {"text":"On it","stop":"tool_use","usage":{"input":90,"output":9,"cached":80},"micros":2000}
tool_requested {"callId":"a","tool":"rm","arguments":{}}
tool_started {"callId":"a","package":"files"}
notified {"callId":"a","package":"files","text":"hi"}
llm_completed {"callId":"a","package":"files","purpose":"binding","stop":"end_turn","usage":{"input":2,"output":1},"micros":1}
llm_failed {"callId":"a","package":"files","purpose":"binding","attempt":1,"errorKind":"permanent","micros":2}
tool_completed {"callId":"a","result":{"content":"no","isError":true,"errorKind":"fatal"}}
rolled_back {"step":1,"reason":"fatal_tool_error","note":"undone"}
run_started {"runId":"r","resumed":true,"provider":"script"}
compressed {"action":"snip_compact","archivedSeqRange":[3,9],"tokensBefore":80,"tokensAfter":40}
run_terminal {"runId":"r","reason":"max_steps","error":"no more","steps":1,"totalTokens":102}`

func TestARunInTheLog(t *testing.T) {
	const want = `
run r [m (anthropic)]: Tidy up
hook coach agent/pre-step: unchanged in 5µs
step 1: Tidy up
hook coach agent/tool-exposure: replaced in 7µs
reply failed in 3ms (transient, attempt 1, next in 400ms): overloaded
reply in 2ms (tool_use, 90 tokens in, 80 of them cached, 9 out): On it
#1 call rm {}
  started in files
  message from files: hi
  reply to files in 1µs (end_turn, 2 tokens in, 1 out)
  reply to files failed in 2µs (permanent, attempt 1)
  error (fatal) in 5ms: no
step 1 rolled back (fatal_tool_error): undone
run r resumed [a scripted model: its replies come from a file]
history compacted by snip_compact, from 80 tokens to 40 (events 3 to 9)
run r ended as max_steps at step 1, with 102 tokens: no more
schedule s of clock fired, due 2030-01-02T03:04:05Z, from session x
`
	const fired = `schedule_fired {"scheduleId":"s","package":"clock","due":"2030-01-02T03:04:05Z","createdIn":"x"}`
	if got := layOut(newTree, run+"\n"+fired); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}

func TestARunAsItIsWatched(t *testing.T) {
	const want = `
hook coach agent/tool-exposure: replaced in 7µs
#1 call rm {}
  error (fatal) in 5ms: no
step 1 rolled back (fatal_tool_error): undone
history compacted by snip_compact, from 80 tokens to 40 (events 3 to 9)
`
	got := layOut(func(emit func(string)) *Tree {
		return NewActivity(func(line string) { emit(clock + line) })
	}, run)
	if got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}

func TestMendsAndRefusalsInTheLog(t *testing.T) {
	const events = `llm_mended {"name":"max_tokens","value":"32000","target":"t"}
llm_completed {"stop":"refusal","details":"cyber: no","usage":{"input":2,"output":1},"micros":1}
set_aside {"what":"messages","from":1,"note":"gone"}`
	const want = `
requests to the model are mended from now on (max_tokens): 32000
reply in 1µs (refusal, 2 tokens in, 1 out): cyber: no
messages set aside after a refusal: gone
`
	if got := layOut(newTree, events); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}
