// Package compact shortens a history that is filling the model's window.
//
// An edit replaces a range of messages with others, and these hold for each:
//
//   - It parts no call from its result, and leaves the run's goal alone.
//   - It reaches the target, or frees at least the room between the target and the first threshold.
//     Smaller savings wait until they add up, since any edit costs the provider's prompt cache.
//   - It does not cut again what the same action has cut.
package compact

import (
	"context"
	"slices"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// Shares of the window.
const (
	target        = 0.65
	snipAbove     = 0.70
	microAbove    = 0.80
	collapseAbove = 0.90
	summaryAbove  = 0.95
)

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

	// In the provider's tokens: the window of this round, and the part of it that no edit can free.
	window, fixed int
}

var actions = []struct {
	name  string
	above float64
	run   func(j *Job, ctx context.Context, name string) error
}{
	{"snip_compact", snipAbove, (*Job).snip},
	{"micro_compact", microAbove, (*Job).micro},
	{"context_collapse", collapseAbove, (*Job).collapse},
	{"auto_compact", summaryAbove, (*Job).summarize},
}

// Run applies, mildest first, the actions that the window's use calls for, until it is under 65%.
// It changes no element of Messages, which it replaces with the new history.
func (j *Job) Run(ctx context.Context) error {
	j.window, j.fixed = j.Window, j.scaled(j.Overhead)
	if j.Goal >= 0 && j.Goal < len(j.Messages) && j.Messages[j.Goal].Role == sdk.RoleUser {
		j.fixed += j.tokens(j.Messages[j.Goal])
	} else {
		j.Goal = -1 // a hook took the prompt away
	}
	use := j.use()
	if j.Force && (use < j.window || j.fixed >= j.window) {
		j.window = use
	}
	if j.fixed >= j.window {
		return nil // nothing would make it fit, so the provider decides
	}
	for _, a := range actions {
		if !j.Force && use <= j.level(a.above) || j.excess() < 0 {
			break
		}
		if err := a.run(j, ctx, a.name); err != nil {
			return err
		}
	}
	return nil
}

// level returns the tokens at a share of the window. What cannot be freed counts as half of the window
// at most, so that a huge goal moves the levels up and leaves the target within reach.
func (j *Job) level(share float64) int {
	free := min(j.window, 2*(j.window-j.fixed))
	return j.window - int((1-share)*float64(free))
}

func (j *Job) use() int { return j.scaled(j.Overhead + llm.Estimate(j.Messages...)) }

// excess is negative once use is under the target.
func (j *Job) excess() int { return j.use() - j.level(target) }

func (j *Job) tokens(messages ...model.Message) int { return j.scaled(llm.Estimate(messages...)) }

func (j *Job) scaled(estimate int) int { return int(float64(estimate) * j.Scale) }

// bytes returns about how much text makes so many tokens.
func (j *Job) bytes(tokens int) int { return int(float64(tokens) / j.Scale * llm.BytesPerToken) }

// allowance returns the bytes in a share of the room that messages have below the target.
func (j *Job) allowance(share float64) int {
	return max(j.bytes(int(share*float64(j.level(target)-j.fixed))), 2*excerptBytes)
}

// worthwhile reports whether to make an edit that saves so many tokens.
func (j *Job) worthwhile(saved int) bool {
	return saved > 0 && (saved > j.excess() || saved >= j.level(snipAbove)-j.level(target))
}

// replace makes an edit, if it is worthwhile.
func (j *Job) replace(action string, from, to int, with ...model.Message) {
	old := j.Messages[from:to]
	if !j.worthwhile(j.tokens(old...) - j.tokens(with...)) {
		return
	}
	// A summary takes the id of the first message that it stands for, and so leads back to it in the log.
	with[0].ID = old[0].ID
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
func (j *Job) rewrite(action string, end int, shrink func(int, model.Message) (model.Message, bool)) {
	for _, side := range [][2]int{{0, min(j.Goal, end)}, {j.Goal + 1, end}} {
		excess := j.excess()
		from, with := -1, []model.Message(nil)
		for i := side[0]; i < side[1] && excess >= 0; i++ {
			shorter, changed := shrink(i, j.Messages[i])
			if !changed {
				continue
			}
			if from < 0 {
				from = i
			}
			with = append(append(with, j.Messages[from+len(with):i]...), shorter)
			excess -= j.tokens(j.Messages[i]) - j.tokens(shorter)
		}
		if from >= 0 {
			j.replace(action, from, from+len(with), with...)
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
