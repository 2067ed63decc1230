// Package compact shortens a conversation that is filling the model's context window.
//
// Any change to earlier messages voids the provider's prompt cache, so edits must be rare and must each free
// much room. An edit replaces a range of messages with others, and keeps these invariants:
//
//   - An edit never parts a tool call from its result, and never touches the message with the run's goal.
//   - An edit brings the window's use down to the target, or frees at least the room between the target and
//     the lowest threshold. Smaller savings wait until they add up.
//   - An action does not shorten again a text that it has already shortened.
//
// [Job.Run] tries four actions, mildest first, each only above its own threshold of use:
//
//  1. snip cuts the middle out of long texts.
//  2. micro reduces old tool results to an excerpt.
//  3. collapse replaces the oldest steps with a line for each message.
//  4. summarize has the model write a summary.
package compact

import (
	"context"
	"slices"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// These are shares of the model's context window. Each compaction action runs only when the conversation fills
// more than that action's share, and compaction stops once it fills less than target.
const (
	target        = 0.65
	snipAbove     = 0.70
	microAbove    = 0.80
	collapseAbove = 0.90
	summaryAbove  = 0.95
)

// An Edit replaces the messages at the indexes From to To-1 with Messages.
type Edit struct {
	Action   string
	From, To int
	Messages []model.Message
	// Replaced are the messages that the edit removes. Before and After are the tokens in use before and after
	// the edit.
	Replaced      []model.Message
	Before, After int
}

// A Job is one round of compaction.
type Job struct {
	Messages []model.Message
	// Goal is the index of the message with the run's prompt, which compaction must keep whole.
	Goal int
	// Window is the size of the model's context window, in the provider's tokens. Overhead is the estimated
	// tokens of the system prompt and the tools. Scale turns the host's estimates into the provider's tokens.
	Window, Overhead int
	Scale            float64
	// Force says that the provider has refused the history as too long, so it must be shortened whatever the
	// estimate says.
	Force bool
	// Summarize asks the model to sum up a transcript in about the given number of tokens.
	Summarize func(ctx context.Context, transcript string, tokens int) (string, error)
	// Record is called with each edit, in order.
	Record func(Edit)

	// window is the size of context window that this round aims to fit. fixed is the part of it that no edit can
	// free: the system prompt, the tools and the run's prompt. Both are in the provider's tokens.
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

// Run applies the compaction actions, mildest first, until the conversation uses under 65% of the window. It
// replaces j.Messages with a new slice, and changes no element of the old one.
func (j *Job) Run(ctx context.Context) error {
	j.window, j.fixed = j.Window, j.scaled(j.Overhead)
	if j.Goal >= 0 && j.Goal < len(j.Messages) && j.Messages[j.Goal].Role == sdk.RoleUser {
		j.fixed += j.tokens(j.Messages[j.Goal])
	} else {
		j.Goal = -1 // A hook removed the run's prompt, so there is no goal to keep.
	}
	use := j.use()
	if j.Force && (use < j.window || j.fixed >= j.window) {
		j.window = use
	}
	if j.fixed >= j.window {
		// The run's prompt, the system prompt and the tools alone fill the context window. No edit would help, so
		// the provider is left to accept or refuse the request.
		return nil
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

// level converts a share of the context window to a number of tokens. If the part that cannot be freed is over
// half of the window, the result is moved up, so that compaction can reach its target despite a huge prompt.
func (j *Job) level(share float64) int {
	free := min(j.window, 2*(j.window-j.fixed))
	return j.window - int((1-share)*float64(free))
}

func (j *Job) use() int { return j.scaled(j.Overhead + llm.Estimate(j.Messages...)) }

// excess returns how many tokens the conversation has above compaction's target size, or a negative number.
func (j *Job) excess() int { return j.use() - j.level(target) }

func (j *Job) tokens(messages ...model.Message) int { return j.scaled(llm.Estimate(messages...)) }

func (j *Job) scaled(estimate int) int { return int(float64(estimate) * j.Scale) }

// bytes returns about how many bytes of text make the given number of tokens.
func (j *Job) bytes(tokens int) int { return int(float64(tokens) / j.Scale * llm.BytesPerToken) }

// allowance returns, in bytes, a share of the room that is left for messages when the conversation is at
// compaction's target size.
func (j *Job) allowance(share float64) int {
	return max(j.bytes(int(share*float64(j.level(target)-j.fixed))), 2*excerptBytes)
}

// worthwhile reports whether an edit that saves this many tokens is worth voiding the provider's prompt cache.
func (j *Job) worthwhile(saved int) bool {
	return saved > 0 && (saved > j.excess() || saved >= j.level(snipAbove)-j.level(target))
}

// replace puts new messages in place of those at the indexes from to to-1, and records the edit. It does
// nothing if the edit saves too little.
func (j *Job) replace(action string, from, to int, with ...model.Message) {
	old := j.Messages[from:to]
	if !j.worthwhile(j.tokens(old...) - j.tokens(with...)) {
		return
	}
	// A summary takes the id of the first message that it replaces, so that the id still leads to the original
	// in the log.
	with[0].ID = old[0].ID
	edit := Edit{Action: action, From: from, To: to, Messages: with, Replaced: old, Before: j.use()}
	if j.Goal >= to {
		j.Goal += len(with) - len(old)
	}
	j.Messages = slices.Concat(j.Messages[:from], with, j.Messages[to:])
	edit.After = j.use()
	j.Record(edit)
}

// rewrite applies shrink to the messages before the index end, oldest first, until enough is saved. It makes
// one edit of the changes before the run's goal, and another of those after it.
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

// recent returns the index of the assistant's nth last message, or 0 if the assistant has fewer than n
// messages.
func (j *Job) recent(n int) int {
	for i, m := range slices.Backward(j.Messages) {
		if m.Role == sdk.RoleAssistant {
			n--
		}
		if n == 0 {
			return i
		}
	}
	return 0
}
