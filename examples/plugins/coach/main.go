// Coach is a plugin that gives an agent better habits, with one hook for each.
//
//	config:
//	  shortcuts: {/fix: "Find the cause of this failure, and mend it:"}
//	  rules: [Cite the file for each claim.]
//	  lookFirst: 1
//	  maxRepeats: 3
//	  review: Check your answer against the request.
package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/sdk"
)

func main() { newPlugin().Serve() }

type config struct {
	Shortcuts  map[string]string `json:"shortcuts"`
	Rules      []string          `json:"rules"`
	LookFirst  int               `json:"lookFirst"`
	MaxRepeats int               `json:"maxRepeats"`
	Review     string            `json:"review"`
}

type coach struct {
	config // The config is set before the first hook runs and then only read, so it needs no lock.
	// reviewing holds the ids of the runs whose answer the coach has sent back for review. A restart forgets
	// them, which costs each run one more review.
	reviewing sync.Map
}

func newPlugin() *sdk.Plugin {
	p, c := sdk.New("coach", "1.0.0"), &coach{}
	p.OnStart(func(ctx context.Context) (err error) {
		c.config, err = sdk.Config[config](ctx)
		return err
	})
	p.OnPreStep(c.expandShortcuts)
	p.OnSystemPrompt(c.addRules)
	p.OnMessageWindow(c.pointOutRepeats)
	p.OnToolExposure(c.hideEffects)
	p.OnStepContinuation(c.askForReview)
	return p
}

func (c *coach) expandShortcuts(_ context.Context, ev *sdk.PreStep) error {
	for i, input := range ev.Inputs {
		if words := strings.Fields(input); len(words) > 0 && c.Shortcuts[words[0]] != "" {
			ev.Inputs[i] = strings.Replace(input, words[0], c.Shortcuts[words[0]], 1)
		}
	}
	return nil
}

// addRules adds the same text to the system prompt in every step, so that the provider can cache the prompt.
func (c *coach) addRules(_ context.Context, ev *sdk.SystemPrompt) error {
	var text strings.Builder
	for _, rule := range c.Rules {
		text.WriteString("\n- " + rule)
	}
	if c.LookFirst > 0 {
		fmt.Fprintf(&text, "\n- Look first: tools that change things appear in step %d of each request.", c.LookFirst+1)
	}
	if text.Len() > 0 {
		ev.Set("coach", "House rules:"+text.String())
	}
	return nil
}

// pointOutRepeats tells a model that keeps repeating a call. The remark goes into one request and not into the
// history, so it is gone once the model moves on.
func (c *coach) pointOutRepeats(_ context.Context, ev *sdk.MessageWindow) error {
	if tool, n := repeats(ev.Messages); n >= cmp.Or(c.MaxRepeats, 3) {
		remark := fmt.Sprintf("You have made the same call to %s %d times, with the same result. Try something else.", tool, n)
		ev.Messages = append(ev.Messages, sdk.Message{Role: sdk.RoleUser, Text: remark})
	}
	return nil
}

// repeats counts the last steps that were each the same lone call, with the same result.
func repeats(messages []sdk.Message) (tool string, n int) {
	var last [3]string
	for i := len(messages) - 1; i > 0 && messages[i].Result != nil && len(messages[i-1].Calls) == 1; i -= 2 {
		call := messages[i-1].Calls[0]
		step := [3]string{call.Name, string(call.Arguments), messages[i].Result.Content}
		if n > 0 && step != last {
			break
		}
		last, n = step, n+1
	}
	return last[0], n
}

func (c *coach) hideEffects(ctx context.Context, ev *sdk.ToolExposure) error {
	// Calls from an MCP client are always at step 0. That step is exempt, or the client would never see the tools
	// that have effects.
	if step := sdk.OriginOf(ctx).Step; step > 0 && step <= c.LookFirst {
		ev.Hide(func(t sdk.ExposedTool) bool { return !t.ReadOnly })
	}
	return nil
}

func (c *coach) askForReview(ctx context.Context, ev *sdk.StepContinuation) error {
	if ev.Continue || c.Review == "" {
		return nil
	}
	run := sdk.OriginOf(ctx).Run
	if _, reviewed := c.reviewing.LoadAndDelete(run); !reviewed {
		c.reviewing.Store(run, true)
		ev.Continue, ev.Message = true, c.Review
	}
	return nil
}
