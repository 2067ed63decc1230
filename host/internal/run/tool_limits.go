package run

import (
	"fmt"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
)

// WarnOfToolLimits warns of the tools of gen that the composition's model cannot be given. It reads no secret.
func WarnOfToolLimits(gen *mount.Generation) {
	env := gen.Environment()
	m := env.CurrentFile().Agent().Model
	factory := env.Providers[m.Provider]
	if factory == nil {
		return
	}
	noVariables := func(string) string { return "" }
	provider, err := factory(model.Config{Name: m.Name, BaseURL: m.BaseURL, Script: m.Script, API: m.API, APIKey: "unused", Getenv: noVariables})
	limiter, ok := provider.(model.ToolLimiter)
	if !ok || err != nil {
		return // A model's settings that are wrong are for doctor, and for the first run, to report.
	}
	listing := env.CurrentFile().Listing()
	tools := gen.Tools().Admitting(caller.Chat, "").Narrow("", func(t *pipeline.Tool) bool {
		return !t.Unlisted && (!listing.Search || t.Script || composition.MatchesAny(listing.Always, t.Name))
	}).Tools()
	for _, t := range tools {
		if err := limiter.CheckTool(t.Tool); err != nil {
			env.Warn(failure.Warning{Package: t.Package, Message: fmt.Sprintf("the provider %s cannot be given the tool %s as it is: %v", m.Provider, t.Name, err)})
		}
	}
	listing.Limit = limiter.MaxTools()
	warnOfCount(env, m.Provider, listing, tools)
}

// warnOfCount warns if one request cannot hold the tools that the listing asks for.
func warnOfCount(env *mount.Environment, provider string, listing composition.Listing, tools []*pipeline.Tool) {
	n, remedy := len(tools), "To choose those that it is always shown, set listing: {mode: search, always: [...]}."
	if listing.Search {
		n, remedy = n+2, "Name fewer tools in listing.always."
	}
	if listing.Limit == 0 || n <= listing.Limit {
		return
	}
	message := fmt.Sprintf("the provider %s can be given %d tools, and not all %d, so the model must find others with %s",
		provider, listing.Limit, n, composition.FindTool)
	env.Warn(failure.Warning{Message: message, Diagnostics: []string{remedy}})
	for _, t := range tools {
		if !listing.Search && listing.For(n).Reserves(t.Name) {
			message := fmt.Sprintf("the model cannot call the tool %s, because the search takes that name", t.Name)
			env.Warn(failure.Warning{Package: t.Package, Message: message, Diagnostics: []string{"Give the package a prefix."}})
		}
	}
}
