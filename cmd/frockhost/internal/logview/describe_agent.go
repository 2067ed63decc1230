package logview

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// ModelName returns the words that tell a person which model and provider a run uses.
func ModelName(d journal.RunStarted) string {
	if d.Provider == "script" {
		return "a scripted model: its replies come from a file"
	}
	return d.Model + " (" + d.Provider + ")"
}

func runStarted(d journal.RunStarted) string {
	if d.Resumed {
		return fmt.Sprintf("run %s resumed [%s]", d.RunID, ModelName(d))
	}
	words := fmt.Sprintf("run %s [%s]: %s", d.RunID, ModelName(d), excerpt(d.Prompt))
	return words + aside("criteria", strings.Join(d.Criteria, "; ")) + aside("metadata", string(d.Metadata))
}

// aside returns a labelled detail for the end of a line, or "" if the detail is empty.
func aside(label, detail string) string {
	if detail == "" {
		return ""
	}
	return " [" + label + ": " + excerpt(detail) + "]"
}

func stepBegun(d journal.CheckpointTaken) string {
	return withText(fmt.Sprintf("step %d", d.Step), strings.Join(d.Inputs, "\n"))
}

// replyName returns the label for a model's reply in the log. It names the package pkg if a package asked the
// model, and otherwise the request's purpose, such as "summary".
func replyName(purpose, pkg string) string {
	if pkg != "" {
		return "reply to " + pkg
	}
	return cmp.Or(purpose, "reply")
}

func replied(d journal.LLMCompleted) string {
	what := replyName(d.Purpose, d.Package)
	usage := fmt.Sprintf("%d tokens in", d.Usage.Input)
	if d.Usage.Cached > 0 {
		usage += fmt.Sprintf(", %d of them cached", d.Usage.Cached)
	}
	return withText(fmt.Sprintf("%s in %v (%s, %s, %d out)", what, micros(d.Micros), d.Stop, usage, d.Usage.Output), cmp.Or(d.Details, d.Text))
}

func replyFailed(d journal.LLMFailed) string {
	facts := fmt.Sprintf("%s, attempt %d", d.ErrorKind, d.Attempt)
	if d.RetryMicros > 0 {
		facts += fmt.Sprintf(", next in %v", micros(d.RetryMicros))
	}
	return withText(fmt.Sprintf("%s failed in %v (%s)", replyName(d.Purpose, d.Package), micros(d.Micros), facts), d.Message)
}

func mended(d journal.LLMMended) string {
	return withText("requests to the model are mended from now on ("+d.Name+")", d.Value)
}

func compressed(d journal.Compressed) string {
	return fmt.Sprintf("history compacted by %s, from %d tokens to %d (events %d to %d)",
		d.Action, d.TokensBefore, d.TokensAfter, d.ArchivedSeqRange[0], d.ArchivedSeqRange[1])
}

func setAside(d journal.SetAside) string {
	return withText(fmt.Sprintf("%s set aside after a refusal", d.What), d.Note)
}

func rolledBack(d journal.RolledBack) string {
	return withText(fmt.Sprintf("step %d rolled back (%s)", d.Step, d.Reason), d.Note)
}

func runEnded(d journal.RunTerminal) string {
	return withText(fmt.Sprintf("run %s ended as %s at step %d, with %d tokens", d.RunID, d.Reason, d.Steps, d.TotalTokens), d.Error)
}

func withText(head, text string) string {
	if text == "" {
		return head
	}
	return head + ": " + excerpt(text)
}

// routine reports whether the event e is left out when a run is shown live, because it is of no interest or is
// shown in another way.
func routine(e host.LogEvent) bool {
	stored := journal.Event{Data: e.Data}
	switch journal.Kind(e.Kind) {
	case journal.KindHookApplied:
		d, err := journal.Decode[journal.HookApplied](stored)
		return err == nil && d.Outcome == "unchanged"
	case journal.KindBindingUsed:
		d, err := journal.Decode[journal.BindingUsed](stored)
		return err == nil && !d.Effect && d.Refused == ""
	case journal.KindSpeculationEnded:
		d, err := journal.Decode[journal.SpeculationEnded](stored)
		return err == nil && d.ErrorKind == ""
	case journal.KindRunStarted, journal.KindCheckpointTaken, journal.KindLLMCompleted, journal.KindRunTerminal,
		journal.KindToolStarted, journal.KindPermissionRequested, journal.KindPermissionResolved, journal.KindNotified,
		journal.KindMilestoneEvidence, journal.KindLLMFailed:
		return true
	default:
		return false
	}
}

func spawned(d journal.AgentSpawned) string {
	words := fmt.Sprintf("sub-agent %s (%s, %s, inherits %s) in session %s", d.Agent, d.Role, d.Isolation, d.Inherit, d.SessionID)
	if d.Tools != nil {
		words += aside("tools", cmp.Or(strings.Join(d.Tools, ", "), "none"))
	}
	return words + aside("metadata", string(d.Metadata))
}

func finished(d journal.AgentFinished) string {
	words := fmt.Sprintf("sub-agent %s ended as %s at step %d, with %d tokens", d.SessionID, d.Reason, d.Steps, d.TotalTokens)
	if d.Branch != "" {
		words += ", on branch " + d.Branch
	}
	if d.Kept != "" {
		words += ", with uncommitted files in " + d.Kept
	}
	return words
}

func evidence(d journal.MilestoneEvidence) string {
	return fmt.Sprintf("milestone %s has its evidence for %s", d.Phase, d.Required)
}

func advanced(d journal.MilestoneAdvanced) string {
	words := fmt.Sprintf("milestone %s passed (%s)", d.Phase, d.By)
	if d.Next != "" {
		words += "; next is " + d.Next
	}
	return words
}

func blocked(d journal.MilestoneBlocked) string {
	return withText(fmt.Sprintf("milestone %s blocked at attempt %d", d.Phase, d.Attempt), d.Reason)
}

func unlocked(d journal.CapabilityChanged) string {
	return fmt.Sprintf("milestone %s unlocked %s", d.Phase, excerpt(cmp.Or(strings.Join(d.Unlocked, ", "), "nothing")))
}

func speculated(d journal.SpeculationEnded, at, began time.Time) string {
	result := &sdk.Result{IsError: d.ErrorKind != "", ErrorKind: sdk.ErrorKind(d.ErrorKind)}
	return completed(journal.ToolCompleted{Result: result}, at, began)
}

func claimed(d journal.SpeculationClaimed) string {
	if d.Miss != "" {
		return "speculation missed: " + excerpt(d.Miss)
	}
	return fmt.Sprintf("speculation hit, saving %v", micros(d.SavedMicros))
}

func summary(d journal.SpeculationSummary) string {
	return fmt.Sprintf("speculation in step %d: %d hit, %d missed, %d wasted, %v saved", d.Step, d.Hits, d.Misses, d.Wasted, micros(d.SavedMicros))
}
