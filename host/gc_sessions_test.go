package host_test

import (
	"slices"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/internal/journal"
)

func TestGCRemovesUnfinishedSessionsOnlyWhenAsked(t *testing.T) {
	site := hosttest.New(t, "packages: []")
	h, state := site.Start(), stateToRead(t, site)
	begin := func(opts host.SessionOptions, events ...journal.Data) *host.Session {
		session, err := h.OpenSession(t.Context(), &opts)
		check(t, err)
		log := (*run.Session)(session).Journal()
		for _, e := range events {
			log.Append(e)
		}
		check(t, log.Flush(t.Context()))
		return session
	}
	request, run := journal.ToolRequested{CallID: "c"}, journal.RunStarted{Prompt: "work"}
	for _, session := range []*host.Session{
		begin(host.SessionOptions{ID: "read"}, request, journal.ToolStarted{CallID: "c", ReadOnly: true}),
		begin(host.SessionOptions{ID: "wrote"}, request, journal.ToolStarted{CallID: "c"}),
		begin(host.SessionOptions{ID: "run"}, run),
		begin(host.SessionOptions{ID: "child", Kind: "subagent", Parent: "run"}, run),
		begin(host.SessionOptions{ID: "grandchild", Kind: "subagent", Parent: "child"}, run, journal.RunTerminal{}),
	} {
		check(t, session.Close())
	}
	begin(host.SessionOptions{ID: "open"}, run) // This session stays open until the host closes.

	if _, err := state.GC(t.Context(), &host.GCOptions{Unfinished: true}); err == nil {
		t.Error("GC takes Unfinished with no age")
	}
	unfinished, theirSessions := []string{"wrote", "run"}, []string{"wrote", "run", "child", "grandchild"}
	for _, step := range []struct {
		opts          host.GCOptions
		removed, kept []string
	}{
		{host.GCOptions{}, nil, unfinished},
		{host.GCOptions{OlderThan: time.Hour, Unfinished: true}, nil, unfinished},
		{host.GCOptions{OlderThan: 1}, []string{"read"}, unfinished},
		{host.GCOptions{OlderThan: 1, Unfinished: true, DryRun: true}, theirSessions, nil},
		{host.GCOptions{OlderThan: 1, Unfinished: true}, theirSessions, nil},
		{host.GCOptions{OlderThan: 1, Unfinished: true}, nil, nil},
	} {
		report, err := state.GC(t.Context(), &step.opts)
		check(t, err)
		if !slices.Equal(report.Sessions, step.removed) || !slices.Equal(report.Unfinished, step.kept) {
			t.Errorf("with %+v, GC removes %q and keeps %q", step.opts, report.Sessions, report.Unfinished)
		}
	}
}
