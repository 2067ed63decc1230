package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

// A Question asks a person to approve a tool call, or a phase of a milestone.
type Question struct {
	Caller caller.Caller
	// Call holds the exact arguments that are to be approved.
	Call   sdk.Call
	Reason string
}

// An Approver gets a person's answer to a question, at a terminal or through an MCP client, for example.
// It may be called concurrently.
type Approver interface {
	Approve(context.Context, Question) (bool, error)
}

// ErrNobodyToAsk is returned by [Pipeline.Ask] in a run that has no approver.
var ErrNobodyToAsk = errors.New("there is nobody to ask")

// Ask is the one path to the approver. It logs the question and the answer. The time that the person takes
// counts toward no deadline in ctx.
func (p *Pipeline) Ask(ctx context.Context, q Question) (approved bool, err error) {
	if p.Approver == nil {
		return false, ErrNobodyToAsk
	}
	defer lifetime.Pause(ctx)()
	p.Journal.Append(journal.PermissionRequested{CallID: q.Call.ID, Reason: q.Reason})
	approved, err = p.Approver.Approve(ctx, q)
	if err != nil {
		approved, err = false, fmt.Errorf("asking failed: %w", err)
	}
	p.Journal.Append(journal.PermissionResolved{CallID: q.Call.ID, Approved: approved})
	return approved, err
}
