package logview

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/journal"
)

func TestSpeculation(t *testing.T) {
	var got []string
	tree := newTree(func(line string) { got = append(got, line[len(clock):]) })
	for i, data := range []journal.Data{
		journal.SpeculationStarted{CallID: "s", Tool: "get", Arguments: "{}"},
		journal.SpeculationStarted{CallID: "t", ParentID: "s", Tool: "peek", Arguments: "\x1b"},
		journal.SpeculationEnded{CallID: "t", ErrorKind: "timeout"},
		journal.SpeculationEnded{CallID: "s"},
		journal.SpeculationClaimed{CallID: "a", SpeculativeID: "s", SavedMicros: 3000},
		journal.SpeculationClaimed{CallID: "b", Miss: "it is old"},
		journal.SpeculationSummary{Step: 2, Hits: 1, Misses: 3, Wasted: 4, SavedMicros: 3000},
	} {
		encoded, err := json.Marshal(data)
		if err != nil {
			t.Fatal(err)
		}
		tree.Add(host.LogEvent{Time: time.UnixMilli(int64(i)), Kind: string(data.Kind()), Data: encoded})
	}
	tree.Close()
	const want = `
  #1 speculate get {}
    #2 speculate peek \x1b
      error (timeout) in 1ms
    ok in 3ms
  speculation hit, saving 3ms
  speculation missed: it is old
  speculation in step 2: 1 hit, 3 missed, 4 wasted, 3ms saved`
	if got := "\n" + strings.Join(got, "\n"); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}
