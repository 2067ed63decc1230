package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

const (
	questionPrefix  = "question/"
	questionVersion = 1
)

// ErrNoQuestion is the error of answering a question that is not open, or that is about something else.
var ErrNoQuestion = errors.New("the answer is to no open question about this call: an answer works once, for the same arguments, and expires")

// A Question is a request for approval whose answer comes later, perhaps to another process.
type Question struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Subject
	// Session and CallID say where the question is in the log, which has its reason and the arguments.
	Session string    `json:"session"`
	CallID  string    `json:"callId"`
	Expires time.Time `json:"expires"`
	// Approved is nil until the question has been answered.
	Approved *bool `json:"approved,omitempty"`
}

// A Subject says what a question is about. An answer counts only for an equal subject.
type Subject struct {
	Project string `json:"project"`
	Client  string `json:"client"`
	RunType string `json:"runType"`
	Role    string `json:"role,omitempty"`
	Tool    string `json:"tool"`
	// Digest is that of the call's arguments.
	Digest string `json:"digest"`
}

// AddQuestion stores an open question.
func (f *Folder) AddQuestion(ctx context.Context, q Question) error {
	q.Version = questionVersion
	return f.putQuestion(ctx, q, store.Absent(questionPrefix+q.ID))
}

// AnswerQuestion records the answer to the open question with this id and subject. Of all the attempts to answer a
// question, in any process, only one succeeds.
func (f *Folder) AnswerQuestion(ctx context.Context, id string, about Subject, approved bool) error {
	key := questionPrefix + id
	if store.CheckKey(key) != nil {
		return ErrNoQuestion
	}
	stored, err := f.Store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return ErrNoQuestion
	} else if err != nil {
		return err
	}
	var q Question
	switch err := json.Unmarshal(stored, &q); {
	case q.Version > questionVersion:
		return fmt.Errorf("the question was stored in version %d of its format, by a newer frockhost", q.Version)
	case err != nil:
		return fmt.Errorf("read the stored question: %w", err)
	case q.Approved != nil, q.Subject != about, time.Now().After(q.Expires):
		return ErrNoQuestion
	}
	q.Approved = &approved
	err = f.putQuestion(ctx, q, store.Equals(key, stored))
	if errors.Is(err, store.ErrConflict) {
		return ErrNoQuestion
	}
	return err
}

// putQuestion waits for the disk, since otherwise a crash could make an answered question open again.
func (f *Folder) putQuestion(ctx context.Context, q Question, only store.Condition) error {
	value, err := json.Marshal(q)
	if err != nil {
		return err
	}
	write := store.Set(questionPrefix+q.ID, value)
	return f.Store.Apply(ctx, store.Batch{Conditions: []store.Condition{only}, Writes: []store.Write{write}, Sync: true})
}

// sweepQuestions removes the questions that have been answered or have expired. It leaves those of a newer format.
func (c *collector) sweepQuestions(ctx context.Context) error {
	var deletes []store.Write
	for entry, err := range store.All(ctx, c.Store, store.Range{Prefix: questionPrefix}) {
		if err != nil {
			return err
		}
		var q Question
		_ = json.Unmarshal(entry.Value, &q) // A record that cannot be read counts as expired, since nothing can answer it.
		if q.Version <= questionVersion && (q.Approved != nil || c.began.After(q.Expires)) {
			deletes = append(deletes, store.Delete(entry.Key))
		}
	}
	c.report.Questions = len(deletes)
	return c.apply(ctx, deletes, false)
}
