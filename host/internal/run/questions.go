package run

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/state"
)

// questionLife is how long a stored question can be answered.
const questionLife = time.Hour

// storedQuestions is the [pipeline.QuestionStore] of a project, in its state folder.
type storedQuestions struct{ env *mount.Environment }

func (s storedQuestions) Add(ctx context.Context, q pipeline.Question) error {
	return s.env.State.AddQuestion(ctx, state.Question{
		ID: q.ID, Subject: s.subject(q), Session: q.Caller.Session, CallID: q.Call.ID, Expires: time.Now().Add(questionLife).UTC(),
	})
}

func (s storedQuestions) Answer(ctx context.Context, q pipeline.Question, a pipeline.Answer) error {
	return s.env.State.AnswerQuestion(ctx, a.ID, s.subject(q), a.Approved)
}

func (s storedQuestions) subject(q pipeline.Question) state.Subject {
	about := state.Subject{
		Project: s.env.Project.Name, RunType: q.Caller.Type, Role: q.Caller.Role, Tool: q.Call.Name, Digest: pipeline.Digest(q.Call.Arguments),
	}
	if q.Caller.Client != nil {
		about.Client = q.Caller.Client.ID
	}
	return about
}
