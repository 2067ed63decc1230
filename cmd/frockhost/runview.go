package main

import (
	"fmt"
	"sync"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/logview"
	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

// A runView shows a session's runs: the model's text on standard output, and the rest on standard error.
type runView struct {
	app     *app
	session string

	mu           sync.Mutex // mu guards the fields below, because a plugin may cause an event while a reply streams.
	text         *cli.Flow
	activity     *logview.Tree
	children     map[string]*logview.Tree // children shows the current run's sub-agents, keyed by session id.
	running      bool                     // running is true from a run's first event until finish is called.
	sessionShown bool
}

func (a *app) newRunView() *runView {
	v := &runView{app: a, text: a.stdout.Flow(), children: map[string]*logview.Tree{}}
	v.activity = logview.NewActivity(v.note)
	return v
}

// note prints a line on standard error. It first ends the model's current line of text, since both streams
// usually share a screen.
func (v *runView) note(line string) {
	v.text.End()
	v.app.stderr.Linef("%s", line)
}

func (v *runView) delta(d model.Delta) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case d.Kind == model.DeltaText && !v.app.JSON:
		v.text.Print(d.Text)
	case d.Kind == model.DeltaRestart:
		v.note("the reply failed: " + d.Text)
	}
}

func (v *runView) event(e host.LogEvent) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch journal.Kind(e.Kind) {
	case journal.KindRunStarted:
		v.running = true
		if d, err := journal.Decode[journal.RunStarted](journal.Event{Data: e.Data}); err == nil && !v.sessionShown {
			v.sessionShown = true
			v.note("session " + v.session + ", with " + logview.ModelName(d))
		}
	case journal.KindLLMCompleted:
		v.text.End()
	default:
		v.activity.Add(e)
	}
}

// childEvent shows what a sub-agent does. Sub-agents run side by side, so each line begins with its sub-agent's
// name and enough of the session id for the log command. A sub-agent's text is meant for its parent, and is not
// printed.
func (v *runView) childEvent(c agent.Child, e host.LogEvent) {
	v.mu.Lock()
	defer v.mu.Unlock()
	activity := v.children[c.SessionID]
	if activity == nil {
		activity = logview.NewActivity(func(line string) { v.note(fmt.Sprintf("    [%s %.4s]%s", c.Agent, c.SessionID, line)) })
		v.children[c.SessionID] = activity
	}
	activity.Add(e)
}

func (v *runView) finish(o *agent.Outcome) {
	v.mu.Lock()
	defer v.mu.Unlock()
	a := v.app
	v.text.End()
	if !v.running {
		a.stderr.Linef("session %s has nothing to resume: its last run had ended", o.SessionID)
	}
	switch {
	case a.JSON:
		a.stdout.JSON(o)
	case !v.text.Used():
		a.stdout.Block(o.Text) // The reply was streamed by an earlier process, so this one prints it whole.
	}
	clear(v.children)
	v.running, v.text = false, a.stdout.Flow()

	used := countOf(o.Steps, "step") + " and " + countOf(o.TotalTokens, "token")
	if o.Reason == agent.Completed {
		a.stderr.Linef("completed in %s", used)
	} else {
		a.stderr.Entry("frockhost: the run ended as "+string(o.Reason)+" after "+used, o.Error)
	}
}
