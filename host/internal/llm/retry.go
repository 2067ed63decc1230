package llm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/text"
)

const (
	maxAttempts   = 6
	firstBackoff  = 500 * time.Millisecond
	maxRetryAfter = 2 * time.Minute
	// maxLoggedMessage bounds the error text in the log event of a failed model request. An event that was too
	// large to store would cause the agent's whole step to be rolled back.
	maxLoggedMessage = 64 << 10
)

// retry makes attempts at req until one succeeds. After a failure it tries a changed request at once, if there is a
// change to make, or else the same request after a wait, if the failure may pass.
//
// A mend is a guess from a server's words, so the session learns it only once the API has accepted a request with it.
// Otherwise a wrong setting, in whose refusal the word "image" occurs, would cost the session its images.
func (c *Client) retry(ctx context.Context, p model.Provider, req *model.Request, o Observer) (*Answer, error) {
	draft := c.newDraft(req)
	for n := 1; ; n++ {
		began := time.Now()
		reply, err := c.attempt(ctx, p, &draft.Request, o.OnDelta)
		took := time.Since(began)
		if err == nil {
			c.Learn(draft.newMends()...)
			return &Answer{Reply: reply, Took: took}, nil
		} else if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		failure, wait, next := c.failureOf(err), time.Duration(0), "with a changed request"
		switch {
		case draft.change(failure):
			err = c.Meter.Check()
		case draft.lacks(failure.Mend):
			// The mends have run out, and each has led to another fault. They are kept, so that the next request gets
			// further. The failure is permanent, since the conversation is not to blame.
			c.Learn(draft.newMends()...)
			err = &model.Error{Kind: model.Permanent, Message: fmt.Sprintf("%v (after %d mends, from which another prompt goes on)", failure, maxMends)}
		default:
			wait, err = c.backOff(failure, n-draft.mended-draft.nudged)
			next = fmt.Sprint("in ", wait.Round(100*time.Millisecond))
		}
		o.OnFailure(journal.LLMFailed{
			Purpose: req.Purpose, Attempt: n, ErrorKind: failure.Kind, Message: text.Cut(failure.Message, maxLoggedMessage),
			Micros: took.Microseconds(), RetryMicros: wait.Microseconds(),
		})
		if err != nil {
			return nil, err
		}

		o.OnDelta(model.Delta{Kind: model.DeltaRestart, Text: failure.Message + "; trying again " + next})
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// failureOf returns a copy of an attempt's error with secrets masked. An error of another type is permanent.
func (c *Client) failureOf(err error) *model.Error {
	failure := model.Error{Kind: model.Permanent}
	if typed, ok := errors.AsType[*model.Error](err); ok {
		failure = *typed
	}
	failure.Message = c.Mask(err.Error())
	return &failure
}

// backOff returns how long to wait after the nth attempt has failed, or the error that ends the request.
func (c *Client) backOff(failure *model.Error, n int) (time.Duration, error) {
	switch {
	case failure.Kind != model.Transient:
		return 0, failure
	case failure.RetryAfter > maxRetryAfter:
		return 0, fmt.Errorf("%w; it asks for a wait of %v, so try again then", failure, failure.RetryAfter)
	case n == maxAttempts:
		return 0, fmt.Errorf("%w (tried %d times)", failure, n)
	}
	if err := c.Meter.Check(); err != nil {
		return 0, err
	}
	backoff := firstBackoff << (n - 1)
	return max(failure.RetryAfter, backoff/2+rand.N(backoff/2)), nil
}

func (c *Client) attempt(ctx context.Context, p model.Provider, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := c.StallTimeout
	stall := lifetime.AfterFunc(limit, func() {
		cancel(&model.Error{Kind: model.Transient, Message: fmt.Sprintf("the model's stream stalled for %v (agent.model.stallTimeout)", limit)})
	})
	defer stall.Stop()

	reply, err := p.Stream(ctx, req, func(d model.Delta) {
		// The stall timer stops while onDelta runs, so that a slow reader does not count as a stalled model.
		stall.Stop()
		if d.Kind != model.DeltaAlive {
			onDelta(d)
		}
		stall.Reset(limit)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	}
	if failure := unusable(req, reply); failure != nil {
		// The provider bills even an unusable reply, such as an empty one, so its tokens count against the run's
		// token budget.
		c.Meter.Charge(max(reply.Usage.Total(), 0))
		if c.OnDiscard != nil && reply.Usage.Total() > 0 {
			c.OnDiscard(reply.Usage)
		}
		return nil, failure
	}
	return reply, nil
}

// unusable returns why a complete reply cannot serve as the answer to req, or nil if it can. An empty reply to a step
// can: the agent answers it with a message that has to be in the log.
func unusable(req *model.Request, reply *model.Reply) *model.Error {
	switch {
	case reply.Stop == "abort", reply.Stop == "insufficient_system_resource":
		return &model.Error{Kind: model.Transient, Message: "the server gave up in mid-reply: " + string(reply.Stop)}
	case req.Purpose == "", reply.Stop == model.StopRefusal, !IsEmpty(reply.Text, reply.Calls):
		return nil
	case reply.Stop == model.StopMaxTokens:
		return &model.Error{Kind: model.Permanent, Message: "the model reached its output limit before it had said anything; raise agent.model.maxTokens"}
	}
	return &model.Error{Kind: Empty, Message: "the model's reply was empty"}
}
