package pipeline

import (
	"context"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
)

// Fork returns the pipeline of a child run: the same hooks, policy and approver, with a log of its own
// and a token budget inside p's.
func (p *Pipeline) Fork(log *journal.Writer, isolation binding.Isolation) *Pipeline {
	client := *p.Model
	client.Meter = &llm.Meter{Outer: p.Model.Meter}
	return &Pipeline{
		Hooks: p.Hooks, Decide: p.Decide, Approve: p.Approve, OnHookFailure: p.OnHookFailure, Vault: p.Vault, Logger: p.Logger,
		Allows: p.Allows, Effects: p.Effects, Observe: p.Observe,
		Model: &client, Journal: log, Isolation: isolation,
	}
}

// ViewOf returns the tools of whoever made the call that ctx was given to, or nil outside a call.
func ViewOf(ctx context.Context) *View {
	if c := binding.CallOf(ctx); c != nil {
		if s, ok := c.Run.(*scope); ok {
			return s.owner.View
		}
	}
	return nil
}

// With returns v and one more tool.
func (v *View) With(t *Tool) (*View, error) {
	more, err := NewView(append(slices.Clip(v.tools), t))
	if err != nil {
		return nil, err
	}
	more.wider, more.why = v.wider, v.why
	return more, nil
}

// Without returns v less the tools that match patterns. why is what a caller of those is told.
func (v *View) Without(patterns []string, why string) *View {
	return v.remember(why+" ("+strings.Join(patterns, ", ")+")", func(t *Tool) bool { return !composition.MatchesAny(patterns, t.Name) })
}
