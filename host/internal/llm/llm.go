// Package llm is the host's only way to ask a model. It checks the run's token budget, retries failures that
// may pass, mends requests that were refused, and returns a reply that is valid UTF-8 and has its usage filled in.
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

// ErrBudget is wrapped by the error of a request that was not made because the token budget is spent.
var ErrBudget = errors.New("the token budget is spent")

// A Meter counts a run's tokens against its budget. It is safe for concurrent use.
type Meter struct {
	// Outer, if set, is the meter of the enclosing run, which is charged and checked too. Set it before the
	// first use.
	Outer       *Meter
	limit, used atomic.Int64
}

// Reset sets the budget and the tokens already spent. A limit of zero means no limit.
func (m *Meter) Reset(limit, used int) {
	m.limit.Store(int64(limit))
	m.used.Store(int64(used))
}

// Check returns an error that wraps ErrBudget if this meter's budget, or an outer one's, is spent.
func (m *Meter) Check() error {
	for ; m != nil; m = m.Outer {
		if limit, used := m.limit.Load(), m.used.Load(); limit > 0 && used >= limit {
			return fmt.Errorf("%w: %d of %d", ErrBudget, used, limit)
		}
	}
	return nil
}

// Charge adds tokens to this meter and to every outer meter.
func (m *Meter) Charge(tokens int) {
	for ; m != nil; m = m.Outer {
		m.used.Add(int64(tokens))
	}
}

// A Client asks one model on behalf of one run.
type Client struct {
	// Provider returns the composition's model, or an error that says why there is none.
	Provider func() (model.Provider, error)
	// Name and MaxTokens are the composition's settings of the same names.
	Name      string
	MaxTokens int
	// StallTimeout is how long the model's stream may be silent.
	StallTimeout time.Duration
	Meter        *Meter
	// Memory holds the session's mends, and Target picks out those that are for this model.
	Memory *Memory
	Target string
	// OnDiscard, if set, is told the usage of each reply that was thrown away as unusable, such as an empty
	// one.
	OnDiscard func(model.Usage)
	// Mask removes secrets from error messages, which may quote a server.
	Mask func(string) string
}

// An Observer follows one request to a model through all of its attempts.
type Observer struct {
	// OnDelta, if set, is given each piece of the reply as it streams.
	OnDelta func(model.Delta)
	// OnFailure is given an event for each attempt that failed, with secrets masked and ready for the log. It
	// is not called for an attempt that the caller's context ended.
	OnFailure func(journal.LLMFailed)
}

// An Answer is the reply to the attempt that succeeded.
type Answer struct {
	*model.Reply
	// Took is the duration of the successful attempt, without the earlier attempts and the waits between them.
	Took time.Duration
}

// Complete asks the model, with retries, and charges the reply's tokens to the meter. It estimates any count
// of tokens that the provider left out.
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
