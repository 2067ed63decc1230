package timeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/logtree"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/manifest"
)

// A reader turns the events of one session into spans.
type reader struct {
	*chart
	root, run, step *span
	calls           map[string]*span // by call id
	questions       map[string]*span // by call id
	children        map[string]*span // by session id
	open            map[*span]bool   // begun, and not ended

	event         host.LogEvent // being read
	callID        string        // that it is about
	now, previous int64         // its time, and that of the one before
}

func (c *chart) readSession(id string, root *span) error {
	c.read[id] = true
	r := &reader{
		chart: c, root: root,
		calls: map[string]*span{}, questions: map[string]*span{}, children: map[string]*span{}, open: map[*span]bool{},
	}
	status := "cut off"
	if c.Session.Open {
		status = "running"
	}
	defer func() { r.abandon(status, r.now, time.Now().UnixMicro()) }()
	for e, err := range c.source(id) {
		if err != nil {
			return err
		}
		var about struct {
			CallID string `json:"callId"`
		}
		_ = json.Unmarshal(e.Data, &about) // data of another shape is about no call
		r.event, r.callID, r.previous, r.now = e, about.CallID, r.now, e.Time.UnixMicro()
		c.Totals.Events++
		if !r.dispatch() {
			r.moment(catNote, plain)
		}
	}
	return nil
}

// dispatch reports whether the event is of a kind and shape that has more to it than a note.
func (r *reader) dispatch() bool {
	switch journal.Kind(r.event.Kind) {
	case journal.KindRunStarted:
		return on(r, r.runStarted)
	case journal.KindRunTerminal:
		return on(r, r.runEnded)
	case journal.KindCheckpointTaken:
		return on(r, r.stepBegun)
	case journal.KindLLMCompleted:
		return on(r, r.replied)
	case journal.KindHookApplied:
		return on(r, r.hookApplied)
	case journal.KindHookFailed:
		return on(r, r.hookFailed)
	case journal.KindAgentSpawned:
		return on(r, r.spawned)
	case journal.KindAgentFinished:
		return on(r, r.finished)
	case journal.KindToolRequested:
		return on(r, r.requested)
	case journal.KindToolStarted:
		return on(r, r.started)
	case journal.KindToolCompleted:
		return on(r, r.completed)
	case journal.KindBindingUsed:
		return on(r, r.used)
	case journal.KindPermissionRequested:
		return on(r, r.asked)
	case journal.KindPermissionResolved:
		return on(r, r.answered)
	case journal.KindSpeculationStarted:
		return on(r, r.speculated)
	case journal.KindSpeculationEnded:
		return on(r, r.speculationEnded)
	case journal.KindSpeculationClaimed:
		return on(r, r.claimed)
	case journal.KindSpeculationSummary:
		return on(r, r.summed)
	case journal.KindToolDenied:
		r.moment(catNote, bad)
	case journal.KindCompressed:
		r.moment(catHistory, plain)
	case journal.KindRolledBack:
		r.moment(catHistory, bad)
	case journal.KindMilestoneEvidence, journal.KindCapabilityChanged:
		r.moment(catMilestone, plain)
	case journal.KindMilestoneAdvanced:
		r.moment(catMilestone, good).Status = "passed"
	case journal.KindMilestoneBlocked:
		r.moment(catMilestone, bad).Status = "blocked"
	default:
		return false
	}
	return true
}

func on[T journal.Data](r *reader, handle func(T)) bool {
	data, err := journal.Decode[T](journal.Event{Data: r.event.Data})
	if err == nil {
		handle(data)
	}
	return err == nil
}

// add puts a span that ends now below the event's call, or else as deep as the run has come.
func (r *reader) add(cat category, label string, micros int64) *span {
	s := &span{Category: cat, Label: label, Start: r.now - micros, End: r.now}
	parent := cmp.Or(r.calls[r.callID], r.step, r.run, r.root)
	parent.below = append(parent.below, s)
	return s
}

func (r *reader) begin(cat category, label string) *span {
	s := r.add(cat, label, 0)
	r.open[s] = true
	return s
}

// end ends s now. If s is not open, as after a crash, the event gets a row of its own.
func (r *reader) end(s *span, status string, t tone) *span {
	if !r.open[s] {
		return r.moment(catNote, t)
	}
	delete(r.open, s)
	s.End, s.Status, s.Tone = r.now, status, t
	return s
}

// moment adds the event as the plain log words it.
func (r *reader) moment(cat category, t tone) *span {
	s := r.add(cat, logtree.Describe(r.event, time.Time{}), 0)
	s.Tone = t
	r.attach(s, r.event.Kind, string(r.event.Data))
	return s
}

// abandon ends what is open at its last sign of life: the session's last event, or one of a sub-agent
// that came before limit.
func (r *reader) abandon(status string, last, limit int64) {
	if len(r.open) == 0 {
		return
	}
	last = max(last, latest(cmp.Or(r.run, r.root), limit))
	for s := range r.open {
		s.End, s.Status, s.Tone = last, status, cut
	}
	clear(r.open)
	r.endStep(last)
}

func latest(s *span, limit int64) (t int64) {
	if s.End < limit {
		t = s.End
	}
	for _, b := range s.below {
		t = max(t, latest(b, limit))
	}
	return t
}

func (r *reader) runStarted(d journal.RunStarted) {
	r.abandon("cut off", r.previous, r.now)
	r.run, r.step = nil, nil
	label := "run: " + d.Prompt
	if d.Resumed {
		label = "run, resumed"
	}
	r.run = r.begin(catRun, label)
	r.attach(r.run, "Prompt", d.Prompt)
	r.attach(r.run, "Model", logtree.ModelName(d))
	r.attach(r.run, "Generation", d.Generation)
}

func (r *reader) runEnded(d journal.RunTerminal) {
	r.endStep(r.now)
	s := r.end(r.run, d.Reason, toneOfReason(d.Reason))
	r.run = nil
	r.attach(s, "Final reply", d.Text)
	r.attach(s, "Error", d.Error)
	r.attach(s, "Usage", usage(d.Steps, d.TotalTokens))
}

func toneOfReason(reason string) tone {
	if reason == "completed" {
		return good
	}
	return bad
}

func usage(steps, tokens int) string { return fmt.Sprintf("%d tokens by step %d", tokens, steps) }

func (r *reader) stepBegun(d journal.CheckpointTaken) {
	r.endStep(r.now)
	r.step = r.add(catStep, fmt.Sprintf("step %d", d.Step), 0)
	r.attach(r.step, "Inputs", strings.Join(d.Inputs, "\n\n"))
}

func (r *reader) endStep(at int64) {
	if r.step != nil {
		r.step.End, r.step = at, nil
	}
}

func (r *reader) replied(d journal.LLMCompleted) {
	s := r.add(catModel, "model: "+cmp.Or(d.Purpose, "reply"), d.Micros)
	s.Status = string(d.Stop)
	r.Totals.Tokens += d.Usage.Input + d.Usage.Output
	r.attach(s, "Tokens", fmt.Sprintf("%d in (%d cached), %d out", d.Usage.Input, d.Usage.Cached, d.Usage.Output))
	r.attach(s, "Asked by", d.Package)
	r.attach(s, "Text", d.Text)
	var names []string
	for _, call := range d.Calls {
		names = append(names, call.Name)
	}
	r.attach(s, "Calls", strings.Join(names, ", "))
	r.attach(s, "Hidden tools", strings.Join(d.Hidden, ", "))
}

func (r *reader) hook(pkg, event string, micros int64) *span {
	if event == string(manifest.EventPreStep) { // it comes between two steps
		r.endStep(r.now - micros)
	}
	return r.add(catHook, pkg+" "+event, micros)
}

func (r *reader) hookApplied(d journal.HookApplied) {
	s := r.hook(d.Package, d.Event, d.Micros)
	s.Status = cmp.Or(d.Change, d.Outcome)
	if d.Outcome != "unchanged" {
		s.Tone = changed
	}
	r.attach(s, "Outcome", d.Outcome)
	r.attach(s, "Change", d.Change)
}

func (r *reader) hookFailed(d journal.HookFailed) {
	s := r.hook(d.Package, d.Event, d.Micros)
	s.Status, s.Tone = "failed", bad
	r.attach(s, "Error", d.Message)
}

func (r *reader) spawned(d journal.AgentSpawned) {
	s := r.begin(catAgent, "sub-agent "+d.Agent)
	r.children[d.SessionID] = s
	r.attach(s, "Session", d.SessionID)
	r.attach(s, "Setup", fmt.Sprintf("role: %s\nisolation: %s\ninherit: %s", d.Role, d.Isolation, d.Inherit))
	if r.read[d.SessionID] {
		return
	}
	if err := r.readSession(d.SessionID, s); err != nil {
		s.below = append(s.below, &span{Category: catNote, Label: "its log cannot be read: " + err.Error(), Tone: bad, Start: r.now})
	}
}

func (r *reader) finished(d journal.AgentFinished) {
	s := r.children[d.SessionID]
	if s != nil {
		r.open[s] = true // a child that was cut off is carried on, not begun again
	}
	s = r.end(s, d.Reason, toneOfReason(d.Reason))
	r.attach(s, "Usage", usage(d.Steps, d.TotalTokens))
	r.attach(s, "Branch", d.Branch)
	r.attach(s, "Uncommitted files", d.Kept)
}
