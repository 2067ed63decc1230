package pipeline

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

// A Question asks a person to approve a tool call, or a phase of a milestone.
type Question struct {
	// ID is set by [Pipeline.Ask], and cannot be guessed.
	ID     string
	Caller caller.Caller
	// Call holds the exact arguments that are to be approved.
	Call   sdk.Call
	Reason string
	// Pending is nil for a milestone.
	Pending *Pending
}

// An Approver gets a person's answer to a question, at a terminal or through an MCP client, for example.
// It may be called concurrently.
type Approver interface {
	Approve(context.Context, Question) (bool, error)
}

// An Answer is a person's decision on a stored question.
type Answer struct {
	// ID is that of the question.
	ID       string
	Approved bool
}

// A QuestionStore keeps the questions whose answers come later, perhaps to another process.
type QuestionStore interface {
	Add(context.Context, Question) error
	// Answer closes the stored question that the answer names. It fails unless that question is open, and has the
	// same client, tool and arguments as the given one.
	Answer(context.Context, Question, Answer) error
}

var (
	// ErrNobodyToAsk is returned by [Pipeline.Ask] in a run that has no approver.
	ErrNobodyToAsk = errors.New("there is nobody to ask")
	// ErrDeferred is returned by an [Approver] that has passed the question on, and does not wait for the answer.
	ErrDeferred = errors.New("the answer must come with a new call")
)

// Ask is the one path to a person's approval. It logs the question and the answer. The time that the person takes
// counts toward no deadline in ctx.
//
// Nobody is asked if a standing answer of the session covers the call. If the approver defers the question, Ask
// stores it and returns [ErrDeferred]. A later run may then bring the answer, in [Config.Answer], and its approver is
// not asked.
func (p *Pipeline) Ask(ctx context.Context, q Question) (bool, error) {
	defer lifetime.Pause(ctx)()
	p.Journal.Append(journal.PermissionRequested{CallID: q.Call.ID, Reason: q.Reason})
	approved, err := p.answer(ctx, q)
	by := p.Responder
	switch {
	case errors.Is(err, ErrDeferred):
		return false, err
	case err != nil:
		approved, by = false, journal.Responder{Kind: journal.ResponderNobody}
	case approved && q.Pending.wasSettled():
		by = journal.Responder{Kind: journal.ResponderSession}
	}
	p.Journal.Append(journal.PermissionResolved{CallID: q.Call.ID, Approved: approved, Responder: by})
	return approved, err
}

func (p *Pipeline) answer(ctx context.Context, q Question) (approved bool, err error) {
	switch {
	case p.Answer != nil && !q.Caller.Nested:
		approved, err = p.Answer.Approved, p.Questions.Answer(ctx, q, *p.Answer)
	case q.Pending.Settled(ctx):
		return true, nil
	case p.Approver == nil:
		return false, ErrNobodyToAsk
	default:
		q.ID = rand.Text()
		approved, err = p.Approver.Approve(ctx, q)
	}
	if errors.Is(err, ErrDeferred) {
		err = p.Questions.Add(ctx, q)
		if err == nil {
			return false, ErrDeferred
		}
	}
	if err != nil {
		return false, fmt.Errorf("asking failed: %w", err)
	}
	return approved, nil
}

// Digest returns a hash of a call's arguments, which does not depend on their spacing, their escapes or the order of
// an object's members.
func Digest(arguments []byte) string {
	canonical, err := jsontext.AppendFormat(nil, arguments, jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false))
	if err != nil {
		canonical = arguments
	}
	return fmt.Sprintf("%x", sha256.Sum256(canonical))
}
