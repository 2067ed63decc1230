package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
)

// pending returns the milestone phases that have yet to pass. The first is the current one.
func (r *run) pending(p history.Progress) []composition.Phase {
	return slices.DeleteFunc(slices.Clone(r.Agent.Milestones.Phases), func(phase composition.Phase) bool {
		return slices.Contains(p.Passed, phase.ID)
	})
}

// unlocked returns the run's tools, without those that a pending milestone phase still locks. Every path to a
// tool starts from this view, so no other code needs to check the locks.
func (r *run) unlocked(p history.Progress) *pipeline.View {
	view := r.allTools
	for _, phase := range r.pending(p) {
		view = view.Without(phase.Unlocks, "it is locked until the phase "+phase.ID+" has passed")
	}
	return view
}

// phasePrompt tells the model what the current milestone phase requires. It goes in the system prompt, where
// compaction cannot remove it.
func phasePrompt(phase composition.Phase) string {
	var b strings.Builder
	fmt.Fprintf(&b, "You are in the phase %q. When it is done, reply without calling a tool, and it will be checked.", phase.ID)
	for _, criterion := range phase.Criteria {
		b.WriteString("\n- " + criterion)
	}
	if len(phase.RequiredEvidence) > 0 {
		b.WriteString("\nThese tools must have succeeded in this phase: " + strings.Join(phase.RequiredEvidence, ", "))
	}
	return b.String()
}

// gatherEvidence logs each of the phase's requiredEvidence patterns that a successful call has newly met, and
// returns the patterns that are still unmet.
func (r *run) gatherEvidence(phase composition.Phase, p history.Progress) (missing []string) {
	for _, required := range phase.RequiredEvidence {
		if slices.Contains(p.Evidence, required) {
			continue
		}
		i := slices.IndexFunc(p.Successes, func(s history.Success) bool { return composition.Matches(required, s.Tool) })
		if i < 0 {
			missing = append(missing, required)
			continue
		}
		r.session.log.Append(journal.MilestoneEvidence{Phase: phase.ID, Required: required, Tool: p.Successes[i].Tool, CallID: p.Successes[i].CallID})
	}
	return missing
}

// checkPhase checks the first of the pending milestone phases, and logs whether it passed.
func (r *run) checkPhase(ctx context.Context, state history.State, pending []composition.Phase, missing []string) error {
	phase := pending[0]
	v := verdict{by: "evidence"}
	switch {
	case len(missing) > 0:
		v.objection = "no call of these tools has succeeded in this phase: " + strings.Join(missing, ", ")
	case r.Agent.Milestones.Policy == composition.MilestoneAutoPass:
		v.by = string(composition.MilestoneAutoPass)
	default:
		var err error
		v, err = r.verify(ctx, state, phase)
		if err != nil {
			return err
		}
	}

	if v.objection == "" {
		r.advance(state.Progress.Passed, pending, v.by)
		return nil
	}
	r.session.log.Append(journal.MilestoneBlocked{
		Phase: phase.ID, Attempt: state.Progress.Attempts + 1, Reason: v.objection,
		Note: fmt.Sprintf("[The phase %q has not passed: %s]", phase.ID, v.objection),
	})
	return nil
}

func (r *run) advance(passed []string, pending []composition.Phase, by string) {
	phase := pending[0]
	gained := r.gainedByLast(append(slices.Clip(passed), phase.ID))
	advanced := journal.MilestoneAdvanced{Phase: phase.ID, By: by}
	news := ""
	if len(gained) > 0 {
		news = " You can now use: " + strings.Join(gained, ", ") + "."
	}
	if len(pending) > 1 {
		advanced.Next = pending[1].ID
		news += " " + phasePrompt(pending[1])
	}
	// A note to the model makes the run take another step. None is added if passing this milestone phase unlocked
	// no tool and no phase follows, so that the run can end.
	if news != "" {
		advanced.Note = fmt.Sprintf("[The phase %q has passed.%s]", phase.ID, news)
	}
	r.session.log.Append(advanced)
}

// gainedByLast returns the names of the tools that the last of the passed phases unlocked.
func (r *run) gainedByLast(passed []string) (names []string) {
	before := r.unlocked(history.Progress{Passed: passed[:len(passed)-1]})
	for _, t := range r.unlocked(history.Progress{Passed: passed}).Tools() {
		if before.Tool(t.Name) == nil {
			names = append(names, t.Name)
		}
	}
	return names
}

// logUnlocks logs the tools that the phase which has just passed unlocked. It is separate from advance, so
// that a run which is cut off between the two events still logs this one when it is resumed.
func (r *run) logUnlocks(passed []string) {
	if gained := r.gainedByLast(passed); len(gained) > 0 {
		r.session.log.Append(journal.CapabilityChanged{Phase: passed[len(passed)-1], Unlocked: gained})
	}
}

// outOfAttempts returns the error that ends the run if the current phase has failed its check too many times,
// and otherwise nil.
func (r *run) outOfAttempts(phase composition.Phase, p history.Progress) error {
	switch {
	case p.Attempts > 0 && r.Agent.Milestones.Policy == composition.MilestoneTerminate:
		return end(MilestoneExceeded, "the phase %s failed its check, and the policy is terminate: %s", phase.ID, p.Reason)
	case p.Attempts >= phase.MaxAttempts:
		return end(MilestoneExceeded, "the phase %s has no attempt left (maxAttempts is %d): %s", phase.ID, phase.MaxAttempts, p.Reason)
	}
	return nil
}
