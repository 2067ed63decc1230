package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/internal/review"
)

// firstRows is how many rows of a diff are shown before the person asks for the rest.
const firstRows = 60

// terminalResponder names, for the log, the account whose terminal answers.
func terminalResponder() host.Responder {
	name := "uid " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return host.Responder{Kind: host.ResponderTerminal, Name: name}
}

// approve asks the person about a call or a milestone.
func (t *terminal) approve(ctx context.Context, ask host.Approval) (bool, error) {
	d, err := t.begin(ctx)
	if err != nil {
		return false, err
	}
	defer d.end()
	var approved bool
	switch {
	case ask.Call.Name == agent.PassMilestone:
		approved, err = d.approvePhase(ctx, ask)
	case ask.Settled(ctx): // The person allowed the tool while this question waited for its turn.
		approved = true
	default:
		approved, err = d.approveCall(ctx, ask)
	}
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return approved, err
}

// approvePhase shows a milestone with its criteria and the agent's report, and asks whether it has passed.
func (d *dialogue) approvePhase(ctx context.Context, ask host.Approval) (bool, error) {
	var phase struct {
		Criteria     []string `json:"criteria"`
		TaskCriteria []string `json:"taskCriteria"`
		Report       string   `json:"report"`
	}
	if err := json.Unmarshal(ask.Call.Arguments, &phase); err != nil {
		return false, err
	}
	d.out.Linef("%s", ask.Reason)
	for _, criterion := range phase.Criteria {
		d.out.Linef("  - %s", criterion)
	}
	if len(phase.TaskCriteria) > 0 {
		d.out.Linef("The criteria of the whole task:")
	}
	for _, criterion := range phase.TaskCriteria {
		d.out.Linef("  - %s", criterion)
	}
	d.out.Linef("The agent reports:")
	d.quote(phase.Report)
	return d.confirm(ctx, "Has this phase passed? [y/N] ")
}

// approveCall shows a call, and asks whether it may run.
func (d *dialogue) approveCall(ctx context.Context, ask host.Approval) (bool, error) {
	unseen := d.presentCall(ctx, ask)
	choices := "y/N"
	// A session of one call has no rest, unless that call is a script that makes more.
	lasting := ask.CanAllowTool() && (!d.oneCall || ask.Nested)
	if lasting {
		choices += "/a"
		d.out.Linef("Answer a to allow %s for the rest of the session.", ask.Call.Name)
	}
	for {
		more := ""
		if len(unseen) > 0 {
			more = "/m"
			d.out.Linef("NOT SHOWN: %d more rows of the diff. Answer m to see them.", len(unseen))
		}
		answer, err := d.readLine(ctx, "Allow this call? ["+choices+more+"] ")
		switch {
		case err != nil:
			return false, err
		case strings.EqualFold(answer, "m") && len(unseen) > 0:
			d.out.Block(strings.Join(unseen, "\n"))
			unseen = nil
		case strings.EqualFold(answer, "a") && lasting:
			ask.AllowTool()
			return true, nil
		default:
			return agrees(answer), nil
		}
	}
}

// presentCall prints a call with the arguments that the tool would get. For an edit, a diff stands for the arguments
// that hold the text. It returns the rows of that diff that it has not printed.
func (d *dialogue) presentCall(ctx context.Context, ask host.Approval) (unseen []string) {
	call := ask.Call.Name
	if child, ok := agent.ChildOf(ctx); ok {
		call += ", called by the sub-agent " + child.Agent + ","
	}
	d.out.Linef("%s needs your approval: %s", call, ask.Reason)
	edit := ask.Edit(ctx)
	if edit == nil {
		d.out.JSON(ask.Call.Arguments)
		return nil
	}
	d.out.JSON(edit.Arguments)
	diff := review.Texts(edit.Before, edit.After, d.out.Width())
	what := "It changes the file"
	if edit.New {
		what = "It creates the file"
	}
	d.out.Linef("%s (lines: +%d -%d):", what, diff.Added, diff.Removed)
	shown := min(len(diff.Rows), firstRows)
	d.out.Block(strings.Join(diff.Rows[:shown], "\n"))
	return diff.Rows[shown:]
}
