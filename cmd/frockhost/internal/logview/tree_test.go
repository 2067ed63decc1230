package logview

import (
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
)

func layOut(newTree func(func(string)) *Tree, log string) string {
	out := "\n"
	tree := newTree(func(line string) { out += line[len(clock)+2:] + "\n" })
	at := time.Unix(1e9, 0)
	for line := range strings.Lines(log) {
		kind, data, _ := strings.Cut(strings.TrimSpace(line), " ")
		at = at.Add(time.Millisecond)
		tree.Add(host.LogEvent{Time: at, Kind: kind, Data: []byte(data)})
	}
	tree.Close()
	return out
}

const overlapping = `tool_requested {"callId":"a","tool":"save","arguments":{"n":1}}
tool_requested {"callId":"b","tool":"slow","rawArguments":"{cut"}
hook_applied {"callId":"a","package":"guard","event":"tools/pre-execute","outcome":"unchanged","micros":120}
tool_requested {"callId":"c","parentId":"a","by":"notes","tool":"rm","arguments":{}}
tool_denied {"callId":"c","by":"policy","reason":"no"}
tool_completed {"callId":"c","result":{"content":"denied","isError":true,"errorKind":"governance_denied"}}
binding_used {"callId":"a","package":"notes","operation":"store.set","target":"k","effect":true}
later_kind {"callId":"b","x":1}
tool_completed {"callId":"a","result":{"content":"two\nlines\u001b[2J"}}
tool_started [1]`

func TestCallsAreKeptTogether(t *testing.T) {
	const want = `
#1 call save {"n":1}
  hook guard tools/pre-execute: unchanged in 120µs
  #3 notes calls rm {}
    denied by policy: no
    error (governance_denied) in 2ms: denied
  notes uses store.set k (effect)
  ok in 8ms: two\nlines\x1b[2J
#2 call slow {cut
  later_kind {"callId":"b","x":1}
  no result is logged
tool_started [1]
`
	if got := layOut(newTree, overlapping); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}

func TestLiveLinesSayWhichCallTheyReturnTo(t *testing.T) {
	const want = `
#1 call save {"n":1}
#2 call slow {cut
  (#1) hook guard tools/pre-execute: unchanged in 120µs
  #3 notes calls rm {}
    denied by policy: no
    error (governance_denied) in 2ms: denied
  (#1) notes uses store.set k (effect)
  (#2) later_kind {"callId":"b","x":1}
  (#1) ok in 8ms: two\nlines\x1b[2J
tool_started [1]
`
	if got := layOut(NewLive, overlapping); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}
