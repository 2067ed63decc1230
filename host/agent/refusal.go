package agent

// This file keeps a refusal from ending a session for good. Every request holds the whole conversation, so whatever
// was refused once would be refused at every later step and prompt.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// askWithLess is the last resort for a step whose request the API has refused. It tries the conversation without one
// part after another, from the least loss to the greatest. A part is set aside for good only when the API accepts the
// request without it, so a refusal that has another cause, such as a setting, costs the conversation nothing.
//
// Nothing before the model's last message is given up. An API has accepted all that, so what has changed is the model or
// the server, and the user may change it back.
func (r *run) askWithLess(ctx context.Context, state history.State, refusal error) error {
	kind := llm.KindOf(refusal)
	parts := partsToTry(state, kind)
	if kind == model.Rejected && len(parts) > 0 {
		// Routers answer 400 for passing faults too. Any next request would then be accepted, so it must lack nothing.
		whole := state
		whole.Messages = append(slices.Clip(state.Messages), model.Message{Message: sdk.Message{Role: sdk.RoleUser, Text: sentAgain}})
		if err := r.askOnce(ctx, whole, nil); !llm.Refused(err) {
			return err
		}
	}
	for _, part := range parts {
		less, _ := state.Without(part)
		err := r.askOnce(ctx, less, &part)
		if llm.Refused(err) {
			continue
		}
		if err == nil && part.What == journal.PartThinking && state.Turns > 0 && state.ThinkingSetAside == state.Turns {
			// The server has refused even the thinking of the reply before, so it would refuse every step once.
			r.Pipeline.Model.Learn(model.Mend{Name: llm.NoThinking})
		}
		return err
	}
	switch {
	case kind == model.TooLong:
		return fmt.Errorf("%w; compaction did not make it fit: check agent.model.contextWindow, or begin a new session", refusal)
	case len(parts) > 0:
		return fmt.Errorf("%w; the conversation is kept: check the prompt and agent.model, or begin a new session", refusal)
	}
	return refusal
}

// sentAgain ends a request that repeats a refused one, which is never sent unchanged.
const sentAgain = "[The last request failed, and this one repeats it.]"

// partsToTry returns the parts of the conversation that a kind of refusal may be about.
func partsToTry(state history.State, kind model.ErrorKind) []journal.SetAside {
	parts := []journal.SetAside{
		{What: journal.PartThinking}, {What: journal.PartAttachments}, messagesFrom(state, state.LastTurn(), "the model's API refused them"),
	}
	if kind == model.TooLong {
		parts = []journal.SetAside{messagesFrom(state, state.LastTurn(), "they were too long for the model")}
	}
	return slices.DeleteFunc(parts, func(part journal.SetAside) bool {
		_, changed := state.Without(part)
		return !changed
	})
}

// messagesFrom returns the event that sets aside the messages from an index on. Its note quotes nothing but the names of
// tools, since any other text may be what was refused.
func messagesFrom(state history.State, from int, why string) journal.SetAside {
	var called []string
	for _, m := range state.Messages[from:] {
		for _, c := range m.Calls {
			called = append(called, c.Name)
		}
	}
	note := "[Messages were removed here, because " + why + "."
	if len(called) > 0 {
		slices.Sort(called)
		note += " They held your calls to " + strings.Join(slices.Compact(called), ", ") + ". Any effects that those had stand. Do not repeat the calls as they were."
	}
	return journal.SetAside{What: journal.PartMessages, From: from, Note: note + "]"}
}

// endRefused ends a run whose model has refused to answer, and takes the turn that it refused out of the conversation.
// In the first step that turn is the prompt, which [run.finish] withdraws.
func (r *run) endRefused(state history.State) error {
	if from := refusedFrom(state); from >= 0 && !state.Step.SetAside {
		r.session.log.Append(messagesFrom(state, from, "they led to a refusal"))
	}
	if details := state.Step.Details; details != "" {
		return end(Blocked, "the model refused to answer (%s)", details)
	}
	return end(Blocked, "the model refused to answer")
}

// refusedFrom returns the index of the first message that a refusal is blamed on, or -1 if it is the run's prompt alone.
func refusedFrom(state history.State) int {
	if state.Run.Steps == 1 {
		// If the run before was refused too, taking out its last turn was not enough, so the rest of it goes.
		return slices.IndexFunc(state.Messages, func(m model.Message) bool { return m.ID == state.RefusedPrompt })
	}
	// What the model said before it was stopped goes too, and so does the turn before, which it was answering.
	if !llm.IsEmpty(state.Step.Text, nil) || len(state.Step.Calls) > 0 {
		state.Messages = state.Messages[:state.LastTurn()]
	}
	return min(max(state.LastTurn(), state.Run.Goal+1), len(state.Messages))
}

// nudge returns the message that answers an empty reply, or the error that ends a run whose model stays silent.
func nudge(state history.State) (string, error) {
	spent := state.Step.Stop == model.StopMaxTokens
	switch {
	case state.Run.Empty > llm.MaxNudges && spent:
		return "", end(Failed, "the model reached its output limit before it had said anything; raise agent.model.maxTokens, or lower agent.model.effort")
	case state.Run.Empty > llm.MaxNudges:
		return "", end(Failed, "the model's reply was empty %d times in a row, though it was asked to go on", state.Run.Empty)
	case spent:
		return "Your thinking reached the output limit before you had said anything. Think less, and take one small step.", nil
	}
	return llm.Nudge, nil
}
