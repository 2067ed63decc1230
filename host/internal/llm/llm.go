// Package llm is the one way in which the host asks a model: within a budget, with retries, and with
// a reply that is fit to log.
package llm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

// ErrBudget is wrapped by the error of a request that a spent budget stopped.
var ErrBudget = errors.New("the token budget is spent")

// A Meter counts a run's tokens against its budget. It is safe for concurrent use.
type Meter struct {
	// Outer, if set, is charged and checked too. Set it before first use.
	Outer       *Meter
	limit, used atomic.Int64
}

// Reset sets the budget, of which zero is none, and what has been spent.
func (m *Meter) Reset(limit, used int) {
	m.limit.Store(int64(limit))
	m.used.Store(int64(used))
}

// Check returns nil while there is budget left.
func (m *Meter) Check() error {
	for ; m != nil; m = m.Outer {
		if limit, used := m.limit.Load(), m.used.Load(); limit > 0 && used >= limit {
			return fmt.Errorf("%w: %d of %d", ErrBudget, used, limit)
		}
	}
	return nil
}

// Charge counts tokens here and in every outer meter.
func (m *Meter) Charge(tokens int) {
	for ; m != nil; m = m.Outer {
		m.used.Add(int64(tokens))
	}
}

// A Client asks one model on behalf of one run.
type Client struct {
	// Provider returns the composition's model, or why there is none.
	Provider func() (model.Provider, error)
	Meter    *Meter
	// OnDiscard, if set, is told what each reply cost that was no answer.
	OnDiscard func(model.Usage)
	// Mask keeps secrets out of errors, which may quote a server.
	Mask func(string) string
}

// An Observer follows one request through its attempts.
type Observer struct {
	// OnDelta, if set, is given the reply as it streams.
	OnDelta func(model.Delta)
	// OnFailure is given each attempt that failed, masked and ready for the log. An attempt that the
	// caller's context ended is no failure.
	OnFailure func(journal.LLMFailed)
}

// An Answer is the reply that a request ended with.
type Answer struct {
	*model.Reply
	// Took is the time of the last attempt alone.
	Took time.Duration
}

// Complete returns a reply with its usage filled in and charged.
func (c *Client) Complete(ctx context.Context, req *model.Request, o Observer) (*Answer, error) {
	if err := c.Meter.Check(); err != nil {
		return nil, err
	}
	provider, err := c.Provider()
	if err != nil {
		return nil, err
	}
	if o.OnDelta == nil {
		o.OnDelta = func(model.Delta) {}
	}
	reply, err := c.retry(ctx, provider, req, o)
	if err != nil {
		return nil, err
	}
	reply.Text = strings.ToValidUTF8(reply.Text, "\uFFFD")
	if reply.Usage.Input <= 0 {
		reply.Usage.Input = EstimateRequest(req)
	}
	if reply.Usage.Output <= 0 {
		reply.Usage.Output = EstimateReply(reply.Text, reply.Calls)
	}
	c.Meter.Charge(reply.Usage.Total())
	return reply, nil
}
