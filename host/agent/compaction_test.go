package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

func TestCompactionCarriesALongRun(t *testing.T) {
	const steps, goal = 200, "Read all of it."
	words := func(n int) string { return strings.Repeat("<wörd> 世界 ", n/15+1) }
	read := func(size, padding int) model.Call {
		return model.Call{Name: "read", Arguments: fmt.Sprintf(`{"size":%d,"padding":%q}`, size, words(padding))}
	}
	reply := func(turn int) *model.Reply {
		r := hosttest.Use(read(500, 0))
		switch {
		case turn == steps-1:
			return hosttest.Say("done")
		case turn%50 == 10:
			r.Calls[0] = read(40_000, 0)
		case turn%50 == 20:
			r.Calls[0] = read(0, 40_000)
		case turn%100 == 80:
			for range 40 {
				r.Calls = append(r.Calls, read(600, 0))
			}
		case turn%50 > 20:
			r.Text = words(500)
		}
		return r
	}
	tool := host.LocalTool{Tool: hosttest.Tool("read"), Handler: func(_ context.Context, arguments json.RawMessage) (*sdk.Result, error) {
		var in struct{ Size int }
		err := json.Unmarshal(arguments, &in)
		return &sdk.Result{Content: words(in.Size)}, err
	}}
	tool.ReadOnly = true

	// The provider counts a quarter more tokens than the host's estimate.
	const window = 6000
	for name, configured := range map[string]int{"known window": window, "overstated window": window * 3 / 2} {
		t.Run(name, func(t *testing.T) {
			refusals := 0
			fake := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
				tokens := llm.EstimateRequest(req) * 5 / 4
				if tokens > window {
					refusals++
					return nil, &model.Error{Kind: model.TooLong, Message: fmt.Sprint(tokens, " tokens are too many")}
				}
				if req.Purpose != "" {
					return hosttest.Say("Much was read."), nil
				}
				if err := waterfall.CheckMessages(req.Messages); err != nil || req.Messages[0].Text != goal {
					t.Errorf("turn %d begins with %.40q: %v", req.Turn, req.Messages[0].Text, err)
				}
				r := reply(req.Turn)
				r.Usage.Input = tokens
				return r, nil
			})
			yaml := fmt.Sprintf("agent: {model: {provider: fake, name: x, contextWindow: %d}, maxSteps: %d, tokenBudget: 9000000}", configured, steps)
			h := newSite(t, yaml).WithModel(fake).Start()

			actions, edits := map[string]int{}, 0
			opts := agent.Options{Session: "long", Tools: []host.LocalTool{tool}, OnEvent: func(e host.LogEvent) {
				if e.Kind != string(journal.KindCompressed) {
					return
				}
				var edit journal.Compressed
				err := json.Unmarshal(e.Data, &edit)
				if r := edit.ArchivedSeqRange; err != nil || r[0] == 0 || r[0] > r[1] || r[1] >= e.Seq {
					t.Errorf("event %d archives %v: %v", e.Seq, r, err)
				}
				actions[edit.Action]++
				edits++
			}}
			live := openSession(t, h, opts)
			outcome, err := live.Run(t.Context(), goal)
			if err != nil || outcome.Reason != agent.Completed || outcome.Steps != steps {
				t.Fatalf("got %+v, %v", outcome, err)
			}
			t.Log(actions, refusals, "refusals")
			if len(actions) != 4 || edits > steps/2 {
				t.Errorf("got the edits %v, want all four kinds and most steps free of any", actions)
			}
			if (refusals > 0) != (configured > window) {
				t.Errorf("%d requests were too long", refusals)
			}

			must(t, live.Close())
			replayed := openSession(t, h, opts)
			if !reflect.DeepEqual(replayed.History(), live.History()) {
				t.Error("the log replays to another history")
			}
		})
	}
}
