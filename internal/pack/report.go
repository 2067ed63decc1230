package pack

import (
	"context"
	"errors"

	"github.com/frockhost/frockhost/internal/composition"
)

func problem(message string, diagnostics ...string) *composition.Problem {
	return &composition.Problem{Message: message, Diagnostics: diagnostics}
}

// asProblem turns err into a [*composition.Problem] that names the job's package. It leaves nil and cancellations as
// they are.
func (j *job) asProblem(err error) error {
	if err == nil || cancelled(err) {
		return err
	}
	p := problemOf(err)
	p.Source, p.ID = j.member.Source, j.id
	return p
}

func problemOf(err error) *composition.Problem {
	if p, ok := errors.AsType[*composition.Problem](err); ok {
		return p
	}
	return problem(err.Error())
}

func cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (j *job) warn(message string, diagnostics ...string) {
	if j.Warn == nil {
		return
	}
	j.reporting.Lock()
	defer j.reporting.Unlock()
	j.Warn(composition.Problem{Source: j.member.Source, ID: j.id, Message: message, Diagnostics: diagnostics})
}

func (j *job) progress(message string) {
	if j.Progress == nil {
		return
	}
	j.reporting.Lock()
	defer j.reporting.Unlock()
	j.Progress(message)
}
