package logview

import (
	"cmp"
	"fmt"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

func (r *reader) beginCall(cat category, id, parent, tool, arguments string) *span {
	r.callID = parent
	s := r.begin(cat, tool)
	r.calls[id] = s
	s.attach("Arguments", arguments)
	return s
}

func (r *reader) requested(d journal.ToolRequested) {
	s := r.beginCall(catTool, d.CallID, d.ParentID, d.Tool, cmp.Or(string(d.Arguments), d.RawArguments))
	s.attach("Called by", d.By)
}

func (r *reader) started(d journal.ToolStarted) {
	if s := r.calls[d.CallID]; s != nil {
		s.attach("Runs in", cmp.Or(d.Package, "the host"))
	}
}

func (r *reader) completed(d journal.ToolCompleted) {
	result := cmp.Or(d.Result, &sdk.Result{})
	status, t := "ok", plain
	if result.ErrorKind == sdk.KindDenied {
		status, t = "denied", bad
	} else if result.IsError {
		status, t = "error ("+string(result.ErrorKind)+")", bad
	}
	s := r.end(r.calls[d.CallID], status, t)
	s.attach("Result", result.Content)
	var attachments string
	for _, a := range result.Attachments {
		attachments += fmt.Sprintf("%s, %d bytes\n", a.MediaType, len(a.Data))
	}
	s.attach("Attachments", attachments)
}

func (r *reader) used(d journal.BindingUsed) {
	if d.Refused == "" {
		r.moment(catNote, plain)
	} else {
		r.moment(catNote, bad).Status = "refused"
	}
}

func (r *reader) asked(d journal.PermissionRequested) {
	s := r.begin(catQuestion, "asked: "+d.Reason)
	r.questions[d.CallID] = s
	s.attach("Question", d.Reason)
}

func (r *reader) answered(d journal.PermissionResolved) {
	if d.Approved {
		r.end(r.questions[d.CallID], resolved(d), good)
	} else {
		r.end(r.questions[d.CallID], resolved(d), bad)
	}
}

func (r *reader) speculated(d journal.SpeculationStarted) {
	if s := r.beginCall(catSpeculation, d.CallID, d.ParentID, "speculate "+d.Tool, d.Arguments); d.ParentID == "" {
		// A speculative call, made while the model was still writing its script, is shown as wasted until the
		// script uses its result.
		s.Status = "wasted"
	}
}

func (r *reader) speculationEnded(d journal.SpeculationEnded) {
	s := cmp.Or(r.calls[d.CallID], &span{})
	r.end(s, s.Status, s.Tone).attach("Error", d.ErrorKind)
}

func (r *reader) claimed(d journal.SpeculationClaimed) {
	if d.Miss != "" {
		r.moment(catSpeculation, plain)
		return
	}
	r.moment(catSpeculation, good)
	if s := r.calls[d.SpeculativeID]; s != nil {
		s.Status, s.Tone = "hit", good
	}
}

func (r *reader) summed(d journal.SpeculationSummary) {
	r.moment(catSpeculation, plain)
	r.Totals.Hits += d.Hits
	r.Totals.Misses += d.Misses
	r.Totals.Wasted += d.Wasted
	r.Totals.Saved += d.SavedMicros
}
