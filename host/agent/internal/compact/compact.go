// Package compact shortens a history that is filling the model's window.
//
// Every action is one edit: a range of messages gives way to others. No edit parts a call from its
// result or replaces the run's goal.
package compact

import (
	"context"
	"slices"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// target is the share of the window below which compaction stops.
const target = 0.65

// An Edit replaces the messages from From up to To.
type Edit struct {
	Action   string
	From, To int
	Messages []model.Message
	// Replaced are the messages that go. Before and After are the window's use, in tokens.
	Replaced      []model.Message
	Before, After int
}

// A Job is one round of compaction.
type Job struct {
	Messages []model.Message
	// Goal is the index of the message that says what the run is for.
	Goal int
	// Window is in the provider's tokens. Overhead is the estimate for what a request holds besides
	// messages, and Scale turns estimates into the provider's tokens.
	Window, Overhead int
	Scale            float64
	// Force says that the provider has found the history too long, whatever the estimate.
	Force bool
	// Summarize asks the model to sum up a transcript in about so many tokens.
	Summarize func(ctx context.Context, transcript string, tokens int) (string, error)
	// Record is told of each edit, in order.
	Record func(Edit)

	goal int // tokens to get below
}

var actions = []struct {
	name  string
	above float64
	run   func(j *Job, ctx context.Context, name string) error
}{
	{"snip_compact", 0.70, (*Job).snip},
	{"micro_compact", 0.80, (*Job).micro},
	{"context_collapse", 0.90, (*Job).collapse},
	{"auto_compact", 0.95, (*Job).summarize},
}

// Run applies, mildest first, the actions that the window's use calls for, until it is under 65%.
func (j *Job) Run(ctx context.Context) error {
	use := float64(j.use()) / float64(j.Window)
	j.goal = int(target * float64(j.Window))
	if j.Force {
		use, j.goal = 1, int(target*float64(min(j.use(), j.Window)))
	}
	for _, a := range actions {
		if use <= a.above || j.use() < j.goal {
			break
		}
		if err := a.run(j, ctx, a.name); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) use() int { return j.scaled(j.Overhead + llm.Estimate(j.Messages...)) }

func (j *Job) scaled(estimate int) int { return int(float64(estimate) * j.Scale) }

// bytes returns about how much text fills a share of what may be kept.
func (j *Job) bytes(share float64) int {
	return int(share * float64(j.goal) / j.Scale * llm.BytesPerToken)
}

// replace makes an edit, unless it would save nothing.
func (j *Job) replace(action string, from, to int, with []model.Message) {
	old := j.Messages[from:to]
	if llm.Estimate(with...) >= llm.Estimate(old...) {
		return
	}
	edit := Edit{Action: action, From: from, To: to, Messages: with, Replaced: old, Before: j.use()}
	if j.Goal >= to {
		j.Goal += len(with) - len(old)
	}
	j.Messages = slices.Concat(j.Messages[:from], with, j.Messages[to:])
	edit.After = j.use()
	j.Record(edit)
}

// rewrite applies shrink to the messages before end, oldest first, until enough is saved. The changes on
// each side of the goal are one edit.
func (j *Job) rewrite(action string, end int, shrink func(model.Message) (model.Message, bool)) {
	for _, side := range [][2]int{{0, min(j.Goal, end)}, {j.Goal + 1, end}} {
		excess := j.use() - j.goal
		from, with := -1, []model.Message(nil)
		for i := side[0]; i < side[1] && excess >= 0; i++ {
			shorter, changed := shrink(j.Messages[i])
			if !changed {
				continue
			}
			if from < 0 {
				from = i
			}
			with = append(append(with, j.Messages[from+len(with):i]...), shorter)
			excess -= j.scaled(llm.Estimate(j.Messages[i]) - llm.Estimate(shorter))
		}
		if from >= 0 {
			j.replace(action, from, from+len(with), with)
		}
	}
}

// recent returns the index at which the last n of the assistant's turns begin.
func (j *Job) recent(n int) int {
	for i, m := range slices.Backward(j.Messages) {
		if m.Role == sdk.RoleAssistant {
			if n--; n == 0 {
				return i
			}
		}
	}
	return 0
}
