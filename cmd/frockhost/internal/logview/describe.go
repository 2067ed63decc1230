package logview

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
)

// describe returns the line that `frockhost log` prints for an event. began is when the event's call was
// requested, or the zero time.
func describe(e host.LogEvent, began time.Time) string {
	switch journal.Kind(e.Kind) {
	case journal.KindToolRequested:
		return as(e, requested)
	case journal.KindArgumentRepaired:
		return as(e, func(d journal.ArgumentRepaired) string { return "repaired: " + excerpt(strings.Join(d.Repairs, "; ")) })
	case journal.KindToolDenied:
		return as(e, func(d journal.ToolDenied) string { return "denied by " + d.By + ": " + excerpt(d.Reason) })
	case journal.KindPermissionRequested:
		return as(e, func(d journal.PermissionRequested) string { return "asked: " + excerpt(d.Reason) })
	case journal.KindPermissionResolved:
		return as(e, resolved)
	case journal.KindToolAllowed:
		return as(e, func(d journal.ToolAllowed) string {
			return d.Tool + " is allowed for the rest of the session" + byResponder(d.Responder)
		})
	case journal.KindToolStarted:
		return as(e, func(d journal.ToolStarted) string { return "started in " + cmp.Or(d.Package, "the host") })
	case journal.KindToolCompleted:
		return as(e, func(d journal.ToolCompleted) string { return completed(d, e.Time, began) })
	case journal.KindBindingUsed:
		return as(e, used)
	case journal.KindHookApplied:
		return as(e, func(d journal.HookApplied) string {
			return withText(fmt.Sprintf("hook %s %s: %s in %v", d.Package, d.Event, d.Outcome, micros(d.Micros)), d.Change)
		})
	case journal.KindHookFailed:
		return as(e, func(d journal.HookFailed) string {
			return fmt.Sprintf("hook %s %s: failed in %v: %s", d.Package, d.Event, micros(d.Micros), excerpt(d.Message))
		})
	case journal.KindNotified:
		return as(e, func(d journal.Notified) string { return withText("message from "+d.Package, d.Text) })
	case journal.KindScheduleFired:
		return as(e, fired)
	case journal.KindSpeculationStarted:
		return as(e, func(d journal.SpeculationStarted) string { return "speculate " + d.Tool + " " + excerpt(d.Arguments) })
	case journal.KindSpeculationEnded:
		return as(e, func(d journal.SpeculationEnded) string { return speculated(d, e.Time, began) })
	case journal.KindSpeculationClaimed:
		return as(e, claimed)
	case journal.KindSpeculationSummary:
		return as(e, summary)
	case journal.KindRunStarted:
		return as(e, runStarted)
	case journal.KindCheckpointTaken:
		return as(e, stepBegun)
	case journal.KindLLMCompleted:
		return as(e, replied)
	case journal.KindLLMFailed:
		return as(e, replyFailed)
	case journal.KindLLMMended:
		return as(e, mended)
	case journal.KindCompressed:
		return as(e, compressed)
	case journal.KindSetAside:
		return as(e, setAside)
	case journal.KindRolledBack:
		return as(e, rolledBack)
	case journal.KindRunTerminal:
		return as(e, runEnded)
	case journal.KindAgentSpawned:
		return as(e, spawned)
	case journal.KindAgentFinished:
		return as(e, finished)
	case journal.KindMilestoneEvidence:
		return as(e, evidence)
	case journal.KindMilestoneAdvanced:
		return as(e, advanced)
	case journal.KindMilestoneBlocked:
		return as(e, blocked)
	case journal.KindCapabilityChanged:
		return as(e, unlocked)
	case journal.KindEventsLost:
		return as(e, func(d journal.EventsLost) string { return fmt.Sprintf("events lost to damage here: %d", d.Count) })
	default:
		return verbatim(e)
	}
}

// as decodes the event's data as a T and passes it to words. If the data is not a T, as returns the raw data.
func as[T journal.Data](e host.LogEvent, words func(T) string) string {
	data, err := journal.Decode[T](journal.Event{Data: e.Data})
	if err != nil {
		return verbatim(e)
	}
	return words(data)
}

func verbatim(e host.LogEvent) string { return e.Kind + " " + excerpt(string(e.Data)) }

func requested(d journal.ToolRequested) string {
	call := d.Tool + " " + excerpt(cmp.Or(string(d.Arguments), d.RawArguments))
	if d.By != "" {
		return d.By + " calls " + call
	}
	return "call " + call
}

func resolved(d journal.PermissionResolved) string {
	if d.Approved {
		return "approved" + byResponder(d.Responder)
	}
	return "not approved" + byResponder(d.Responder)
}

// byResponder returns the end of a sentence that says who answered for an approval.
func byResponder(r journal.Responder) string {
	var who string
	switch r.Kind {
	case "":
		return ""
	case journal.ResponderNobody:
		return ": nobody answered"
	case journal.ResponderSession:
		return " by the session's standing answer"
	case journal.ResponderTerminal:
		who = " at the terminal"
	case journal.ResponderMCPClient:
		who = " by an MCP client"
	case journal.ResponderProgram:
		who = " by the embedding program"
	default:
		who = " by " + string(r.Kind)
	}
	if r.Name != "" {
		who += " (" + excerpt(r.Name) + ")"
	}
	return who
}

func completed(d journal.ToolCompleted, at, began time.Time) string {
	if d.Result == nil {
		return "completed"
	}
	words := "ok"
	if d.Result.IsError {
		words = "error (" + string(d.Result.ErrorKind) + ")"
	}
	if !began.IsZero() {
		words += " in " + micros(at.Sub(began).Microseconds()).String()
	}
	for _, a := range d.Result.Attachments {
		words += fmt.Sprintf(" [%s, %d bytes]", a.MediaType, len(a.Data))
	}
	if d.Result.Content != "" {
		words += ": " + excerpt(d.Result.Content)
	}
	return words
}

func used(d journal.BindingUsed) string {
	use := strings.TrimSpace(d.Operation + " " + d.Target)
	switch {
	case d.Refused != "":
		return d.Package + " is refused " + use + ": " + excerpt(d.Refused)
	case d.Effect:
		return d.Package + " uses " + use + " (effect)"
	}
	return d.Package + " uses " + use
}

func fired(d journal.ScheduleFired) string {
	return fmt.Sprintf("schedule %s of %s fired, due %s, from session %s", d.ScheduleID, d.Package, d.Due.UTC().Format(time.RFC3339), d.CreatedIn)
}

// micros converts microseconds to a duration. From 10 ms up it rounds to milliseconds, which are easier to read.
func micros(n int64) time.Duration {
	d := time.Duration(n) * time.Microsecond
	if d >= 10*time.Millisecond {
		return d.Round(time.Millisecond)
	}
	return d
}

func excerpt(s string) string {
	const limit = 160
	if len(s) <= limit {
		return s
	}
	return fmt.Sprintf("%s... (%d bytes)", text.Cut(s, limit), len(s))
}
