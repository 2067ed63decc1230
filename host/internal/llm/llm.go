// Package llm is the one way in which the host asks a model: within a budget, with retries, and with
// a reply that is fit to log.
package llm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/model"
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

// Complete returns a reply with its usage filled in and charged. onDelta may be nil.
func (c *Client) Complete(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	if err := c.Meter.Check(); err != nil {
		return nil, err
	}
	provider, err := c.Provider()
	if err != nil {
		return nil, err
	}
	if onDelta == nil {
		onDelta = func(model.Delta) {}
	}
	reply, err := c.retry(ctx, provider, req, onDelta)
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
