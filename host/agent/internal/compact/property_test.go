package compact

import (
	"context"
	"encoding/json"
	"flag"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// round compacts the conversation once, checks the invariants of compaction, and returns the edits.
func (c *chat) round(t rapid.TB) []Edit {
	t.Helper()
	replayed, goal, before := slices.Clone(c.Messages), c.Goal, c.use()
	hasGoal := goal >= 0 && goal < len(replayed) && replayed[goal].Role == sdk.RoleUser
	first, asked := len(c.edits), len(c.transcripts)
	if err := c.Run(context.Background()); err != nil {
		t.Fatal(err)
	}
	edits, summaries := c.edits[first:], 0
	for _, e := range edits {
		if hasGoal && e.From <= goal && goal < e.To {
			t.Fatalf("%s replaced the goal", e.Action)
		}
		if goal >= e.To {
			goal += len(e.Messages) - (e.To - e.From)
		}
		if !reflect.DeepEqual(e.Replaced, replayed[e.From:e.To]) {
			t.Fatalf("%s changed a message in place, or names the wrong ones", e.Action)
		}
		replayed = slices.Concat(replayed[:e.From], e.Messages, replayed[e.To:])
		if err := waterfall.CheckMessages(replayed); err != nil {
			t.Fatalf("after %s: %v", e.Action, err)
		}
		checkText(t, e)
		const rounding = 2
		if e.After > c.level(target)+rounding && e.Before-e.After+rounding < c.level(snipAbove)-c.level(target) {
			t.Fatalf("%s went only from %d to %d", e.Action, e.Before, e.After)
		}
		if e.Action == "auto_compact" {
			summaries++
		}
	}
	if !reflect.DeepEqual(replayed, c.Messages) || hasGoal && goal != c.Goal {
		t.Fatal("the edits replay to another history")
	}
	if n := len(c.transcripts) - asked; n != summaries {
		t.Fatalf("asked for %d summaries and used %d", n, summaries)
	}
	for _, transcript := range c.transcripts[asked:] {
		if len(transcript) > c.bytes(c.window)*2/3 || !utf8.ValidString(transcript) {
			t.Fatalf("the transcript has %d bytes, or is not UTF-8", len(transcript))
		}
	}
	if len(edits) > 0 && !c.Force && before <= c.Window*70/100 {
		t.Fatalf("compacted at %d of %d", before, c.Window)
	}
	// After compaction the history must fit the context window, unless that has no room even for two short
	// summaries.
	if c.bytes(c.Window-c.fixed) > 16*excerptBytes && c.use() > c.Window {
		t.Fatalf("%d tokens are left for a window of %d", c.use(), c.Window)
	}
	return edits
}

func checkText(t rapid.TB, e Edit) {
	t.Helper()
	body := func(m model.Message) string {
		if m.Result != nil {
			return m.Result.Content
		}
		return m.Text
	}
	for i, m := range e.Messages {
		if !utf8.ValidString(body(m)) || m.Result != nil && m.Result.IsJSON && !json.Valid([]byte(body(m))) {
			t.Fatalf("%s left %q", e.Action, body(m))
		}
		for _, c := range m.Calls {
			if !utf8.Valid(c.Arguments) || !json.Valid(c.Arguments) || strings.Count(string(c.Arguments), "arguments shortened") > 1 {
				t.Fatalf("%s left the arguments %q", e.Action, c.Arguments)
			}
		}
		marker := map[string]string{"snip_compact": gapClose, "micro_compact": "an old result"}[e.Action]
		if was := body(e.Replaced[i]); marker != "" && strings.Contains(was, marker) && was != body(m) {
			t.Fatalf("%s cut %q again", e.Action, was)
		}
	}
}

func TestAnyHistory(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		c := newChat(rapid.IntRange(2000, 10_000).Draw(t, "window"))
		c.Overhead = rapid.IntRange(0, c.Window/4).Draw(t, "overhead")
		size := rapid.Custom(func(t *rapid.T) int {
			most := rapid.SampledFrom([]int{40, 40, 400, 400, 1000, c.Window / 2, 5 * c.Window}).Draw(t, "most")
			return most - rapid.IntRange(0, most).Draw(t, "less")
		})
		result := rapid.Custom(func(t *rapid.T) *sdk.Result {
			r := &sdk.Result{Content: prose(size.Draw(t, "size"))}
			switch rapid.IntRange(0, 9).Draw(t, "kind") {
			case 7:
				encoded, _ := json.Marshal([]string{r.Content})
				r.Content, r.IsJSON = string(encoded), true
			case 8:
				r.IsError = true
			case 9:
				r.Attachments = make([]sdk.Attachment, 1)
			}
			return r
		})

		c.prompt(size.Draw(t, "goal"))
		for range 40 {
			event := rapid.IntRange(0, 19).Draw(t, "event")
			if event == 14 {
				// The goal now points at an assistant's message, as it does when a hook has removed the run's
				// prompt.
				c.Goal = len(c.Messages)
			}
			c.step(size.Draw(t, "text"), size.Draw(t, "arguments"), rapid.SliceOfN(result, 1, 8).Draw(t, "results")...)
			c.Force = event == 15
			switch event {
			case 16:
				c.step(size.Draw(t, "answer"), 0)
				c.prompt(size.Draw(t, "goal"))
			case 17:
				c.say(sdk.Message{Role: sdk.RoleUser, Text: prose(size.Draw(t, "note"))})
			case 18:
				c.Scale = rapid.Float64Range(0.75, 2).Draw(t, "scale")
			case 19:
				c.step(0, 0, results(1, 0)...)
				c.Messages[len(c.Messages)-2].Native = &model.Native{Data: make([]byte, size.Draw(t, "thinking"))}
			}
			c.round(t)
		}
	})
}

// When each step adds about 1% of the context window's free room, compaction must edit the history in only a few
// of the steps, so that most requests can use the provider's prompt cache.
func TestSteadyRunsDoNotThrash(t *testing.T) {
	const window, steps = 20_000, 500
	for _, goal := range []int{0, 40, 60, 75, 90} {
		for _, textShare := range []int{0, 20, 50, 100} {
			c := newChat(window)
			c.prompt(window * 4 * goal / 100)
			size, rounds := window*4*(100-goal)/100/100, 0
			for range steps {
				c.step(size*textShare/100, 0, results(1, size*(100-textShare)/100)...)
				if len(c.round(t)) > 0 {
					rounds++
				}
			}
			if rounds == 0 || rounds > steps/8 || len(c.transcripts) > steps/50 {
				t.Errorf("goal %d%%, text %d%%: %d rounds and %d summaries in %d steps", goal, textShare, rounds, len(c.transcripts), steps)
			}
		}
	}
}
