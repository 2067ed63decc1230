package logview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/manifest"
)

// A reader turns the log events of one session into spans, which are the rows of the timeline.
type reader struct {
	*chart
	root, run, step *span
	calls           map[string]*span  // calls holds each tool call's span, by call id.
	questions       map[string]*span  // questions holds the span of each request for approval, by call id.
	children        map[string]*child // children is keyed by the sub-agent's session id.
	open            map[*span]bool    // open holds the spans that have begun and not ended.
	unfinished      []*span           // unfinished holds the spans that were open at the end of the log.

	event         host.LogEvent // event is the event being read.
	callID        string        // callID is the id of the call that event belongs to.
	now, previous int64         // now is event's time, and previous is the time of the event before it.
}

func (c *chart) newReader() *reader {
	return &reader{
		chart: c, root: &span{},
		calls: map[string]*span{}, questions: map[string]*span{}, children: map[string]*child{}, open: map[*span]bool{},
	}
}

// readSession puts a session's spans below r.root. Spans that are still open at the end of the log are marked as
// cut off.
func (r *reader) readSession(id string) error {
	r.read[id] = true
	defer func() { r.unfinished = r.cutOff(r.now, forever) }()
	for e, err := range r.source(id) {
		if err != nil {
			return err
		}
		var about struct {
			CallID string `json:"callId"`
		}
		_ = json.Unmarshal(e.Data, &about) // An event whose data does not decode is treated as belonging to no call.
		r.event, r.callID, r.previous, r.now = e, about.CallID, r.now, e.Time.UnixMicro()
		r.Totals.Events++
		if !r.dispatch() {
			r.moment(catNote, plain)
		}
	}
	return nil
}

// dispatch draws the current event. It returns false for an unknown kind or malformed data, which the caller
// then draws as a plain note.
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
	case journal.KindLLMFailed:
		return on(r, r.replyFailed)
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
	case journal.KindRolledBack, journal.KindSetAside:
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

// add adds a span that ends at the current event. The span goes below the event's call or, without one, below
// the current step or run.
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

// end ends the span s at the current event. If s is not open, as after a crash, the event gets a row of its own.
func (r *reader) end(s *span, status string, t tone) *span {
	if !r.open[s] {
		return r.moment(catNote, t)
	}
	delete(r.open, s)
	s.End, s.Status, s.Tone = r.now, status, t
	return s
}

// moment adds a span with no duration for the current event, labelled with the text that `frockhost log` prints.
func (r *reader) moment(cat category, t tone) *span {
	s := r.add(cat, describe(r.event, time.Time{}), 0)
	s.Tone = t
	s.attach(r.event.Kind, string(r.event.Data))
	return s
}

// cutOff ends the open spans at the last time that their process is known to have been alive, and returns them.
// That time is last, or the end of a sub-agent's run if that is later and the run began before limit.
func (r *reader) cutOff(last, limit int64) []*span {
	for _, c := range r.children {
		last = max(last, r.place(c, limit))
	}
	spans := slices.Collect(maps.Keys(r.open))
	clear(r.open)
	for _, s := range spans {
		s.End, s.Status, s.Tone = last, statusCutOff, cut
	}
	if r.step != nil { // A step gets no status of its own, since its run already shows that it was cut off.
		r.step.Tone = cut
		spans = append(spans, r.step)
		r.endStep(last)
	}
	return spans
}

// stillRunning marks the spans that the log left unfinished as running until now. It does the same in
// sub-agents.
func (r *reader) stillRunning(now int64) {
	for _, s := range r.unfinished {
		s.End = max(s.End, now)
		if s.Status == statusCutOff {
			s.Status = statusRunning
		}
	}
	for _, c := range r.children {
		if c.log != nil && c.row.Status == statusRunning {
			c.log.stillRunning(now)
		}
	}
}

func (r *reader) runStarted(d journal.RunStarted) {
	r.cutOff(r.previous, r.now)
	r.run = nil
	label := "run: " + d.Prompt
	if d.Resumed {
		label = "run, resumed"
	}
	r.run = r.begin(catRun, label)
	r.run.attach("Prompt", d.Prompt)
	r.run.attach("Model", ModelName(d))
	r.run.attach("Generation", d.Generation)
}

func (r *reader) runEnded(d journal.RunTerminal) {
	r.endStep(r.now)
	s := r.end(r.run, d.Reason, toneOfReason(d.Reason))
	r.run = nil
	s.attach("Final reply", d.Text)
	s.attach("Error", d.Error)
	s.attach("Usage", usage(d.Steps, d.TotalTokens))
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
	r.step.attach("Inputs", strings.Join(d.Inputs, "\n\n"))
}

func (r *reader) endStep(at int64) {
	if r.step != nil {
		r.step.End, r.step = at, nil
	}
}

func (r *reader) attempt(purpose string, micros int64) *span {
	return r.add(catModel, "model: "+cmp.Or(purpose, "reply"), micros)
}

func (r *reader) replyFailed(d journal.LLMFailed) {
	s := r.attempt(d.Purpose, d.Micros)
	s.Status, s.Tone = "failed ("+string(d.ErrorKind)+")", bad
	s.attach("Error", d.Message)
	s.attach("Attempt", fmt.Sprint(d.Attempt))
	if d.RetryMicros > 0 {
		s.attach("Retried after", (time.Duration(d.RetryMicros) * time.Microsecond).Round(time.Millisecond).String())
	}
	s.attach("Asked by", d.Package)
}

func (r *reader) replied(d journal.LLMCompleted) {
	r.Totals.Tokens += d.Usage.Total()
	// A discarded reply with no duration only records the tokens of a failed request to the model. That request
	// already has a row, so the tokens get just a note.
	if d.Purpose == "discarded" && d.Micros == 0 {
		r.add(catNote, fmt.Sprintf("%d tokens spent on a reply that was discarded", d.Usage.Total()), 0)
		return
	}
	s := r.attempt(d.Purpose, d.Micros)
	s.Status = string(d.Stop)
	s.attach("Tokens", fmt.Sprintf("%d in (%d cached), %d out", d.Usage.Input, d.Usage.Cached, d.Usage.Output))
	s.attach("Asked by", d.Package)
	s.attach("Text", d.Text)
	var names []string
	for _, call := range d.Calls {
		names = append(names, call.Name)
	}
	s.attach("Calls", strings.Join(names, ", "))
	s.attach("Hidden tools", strings.Join(d.Hidden, ", "))
}

func (r *reader) hook(pkg, event string, micros int64) *span {
	if event == string(manifest.EventPreStep) { // A pre-step hook runs between two steps, so it ends the previous one.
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
	s.attach("Outcome", d.Outcome)
	s.attach("Change", d.Change)
}

func (r *reader) hookFailed(d journal.HookFailed) {
	s := r.hook(d.Package, d.Event, d.Micros)
	s.Status, s.Tone = "failed", bad
	s.attach("Error", d.Message)
}
