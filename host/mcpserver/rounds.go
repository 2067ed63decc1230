package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/lifetime"
)

// From revision 2026-07-28 on, a server cannot send a request to its client. It answers the client's request with the
// questions and a requestState instead, and the client sends the request again with the answers and that state. Each
// such request is a round. What the state names depends on who asks:
//
//   - Policy asks before the tool has run, so the call simply ends and the host stores the question. The next round
//     is a new call that brings the answer, and may reach another process.
//   - A wrapped server asks in the middle of its work, and so does policy about a call that a script makes. That work
//     cannot begin again, so the exchange is parked: it waits in memory, and the next round joins it.
//
// The invariants:
//
//   - A state works once, and only for the same method, name and arguments.
//   - An approval counts only if it comes with the state that was given out with its question.
//   - At most maxParked exchanges wait, each for at most maxParkedTime. One that is dropped is cancelled.

const (
	maxParked     = 128
	maxParkedTime = 10 * time.Minute

	storedPrefix = "question." // storedPrefix and a stored question's id make a requestState.
	approvalKey  = "approval"  // approvalKey is the key of a stored question in inputRequests.
)

var errAbandoned = errors.New("the client did not come back with its answer")

// rounds is the part of an exchange that outlasts each of its requests.
type rounds struct {
	approval *host.Answer // approval answers a stored question. It is nil if the request brought no such answer.
	// unasked holds the answers that came with the first request, as a server that keeps no state allows.
	unasked  atomic.Pointer[mcp.InputResponseMap]
	deferred atomic.Pointer[rawResult] // deferred is set if the call has ended with a stored question.

	inquiries chan *inquiry
	open      *inquiry // open is what the client was last asked.

	cancel context.CancelCauseFunc
	done   chan struct{} // done is closed once result and err are set.
	result mcp.Result
	err    error
}

// An inquiry is a set of questions that are asked together, each under a key of its own.
type inquiry struct {
	questions []host.Message
	answers   []json.RawMessage // An answer is nil until it has come.
	answered  chan struct{}
}

// take keeps the given answers that are to its questions, and reports whether every question now has one.
func (in *inquiry) take(given mcp.InputResponseMap) bool {
	for i, q := range in.questions {
		if answer, ok := given[q.Key]; ok {
			in.answers[i] = encode(answer)
		}
	}
	return len(in.unanswered()) == 0
}

func (in *inquiry) unanswered() (questions []host.Message) {
	for i, q := range in.questions {
		if in.answers[i] == nil {
			questions = append(questions, q)
		}
	}
	return questions
}

func inputRequired(state string, questions []host.Message) *rawResult {
	requests := object{}
	for _, q := range questions {
		requests[q.Key] = encode(object{"method": encode(q.Method), "params": encode(parseObject(q.Params))})
	}
	return &rawResult{members: object{"resultType": encode("input_required"), "inputRequests": encode(requests), "requestState": encode(state)}}
}

// ask has the questions sent as the result of the current round, and waits until later rounds have answered them all.
func (rs *rounds) ask(ctx context.Context, questions []host.Message) ([]json.RawMessage, error) {
	in := &inquiry{questions: slices.Clone(questions), answers: make([]json.RawMessage, len(questions)), answered: make(chan struct{})}
	for i, q := range questions {
		if q.Key == "" { // The key is random, so no answer can come before its question.
			in.questions[i].Key = "input-" + strconv.Itoa(i+1) + "-" + rand.Text()[:8]
		}
	}
	if given := rs.unasked.Swap(nil); given != nil && in.take(*given) {
		return in.answers, nil
	}
	select {
	case rs.inquiries <- in:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case <-in.answered:
		return in.answers, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// serveInRounds begins the exchange or, if its request names a parked one, continues that one instead.
func (x *exchange) serveInRounds(ctx context.Context, op operation) (mcp.Result, error) {
	id, stored := strings.CutPrefix(x.state, storedPrefix)
	if x.state != "" && !stored {
		parked := x.parking.take(x.state, x.subject(x.intake.digest(x.arguments)))
		if parked == nil {
			return nil, invalidParams("the requestState is for another request, has been used or has expired, so the call was not continued")
		}
		return parked.await(ctx, x.request)
	}
	rs := &rounds{inquiries: make(chan *inquiry), done: make(chan struct{})}
	if answer, ok := x.answers[approvalKey]; ok && stored {
		rs.approval = &host.Answer{ID: id, Approved: approves(encode(answer))}
	} else if !stored {
		rs.unasked.Store(&x.answers)
	}
	// The work outlives its request, so it ends only with the server, or through rs.cancel.
	work, cancel := context.WithCancelCause(x.calls)
	x.rounds, rs.cancel = rs, cancel
	x.carrier.Store(x.request)
	x.tasks.Go(func() {
		defer close(rs.done)
		defer cancel(nil)
		work, stop := lifetime.Within(work, x.life)
		defer stop()
		rs.result, rs.err = op(x, work)
	})
	return x.await(ctx, x.request)
}

// subject returns what every round of an exchange must have in common. digest is that of the arguments.
func (r *request) subject(digest string) string { return r.method + " " + digest + " " + r.name }

// await answers one round, with the exchange's result or with its next questions.
func (x *exchange) await(ctx context.Context, r *request) (mcp.Result, error) {
	rs := x.rounds
	if rs.open != nil && !rs.open.take(r.answers) {
		return x.park(), nil
	}
	x.carrier.Store(r)
	if rs.open != nil {
		close(rs.open.answered)
	}
	select {
	case rs.open = <-rs.inquiries:
		return x.park(), nil
	case <-ctx.Done():
		rs.cancel(context.Cause(ctx))
		<-rs.done
	case <-rs.done:
	}
	x.finish(r.ctx)
	if question := rs.deferred.Load(); question != nil {
		return question, nil
	}
	return rs.result, rs.err
}

// park leaves the exchange to wait for its next round, and returns the result that asks for one.
func (x *exchange) park() mcp.Result {
	x.carrier.Store(nil)
	state := rand.Text()
	result := inputRequired(state, x.rounds.open.unanswered())
	var arguments json.RawMessage
	if x.arguments != nil { // A request that has arguments claims them before it asks anything.
		arguments = x.claimed
	}
	x.parking.add(state, x.subject(pipeline.Digest(arguments)), x)
	return result
}

// abandon cancels a parked exchange, and releases its memory once its work has ended.
func (x *exchange) abandon() {
	x.rounds.cancel(errAbandoned)
	go func() {
		<-x.rounds.done
		if x.ticket != nil {
			x.ticket.Release()
		}
	}()
}

// A parking holds the exchanges that wait for their next round, oldest first. It is safe for concurrent use.
type parking struct {
	mu      sync.Mutex
	waiting []parked
}

type parked struct {
	state, subject string
	exchange       *exchange
	expiry         *time.Timer
}

func (p *parking) add(state, subject string, x *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == maxParked {
		p.remove(0).abandon()
	}
	expiry := time.AfterFunc(maxParkedTime, func() {
		if expired := p.take(state, subject); expired != nil {
			expired.abandon()
		}
	})
	p.waiting = append(p.waiting, parked{state, subject, x, expiry})
}

// take removes and returns the exchange that was parked with this state and subject, or returns nil.
func (p *parking) take(state, subject string) *exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.waiting, func(w parked) bool { return w.state == state && w.subject == subject })
	if i < 0 {
		return nil
	}
	return p.remove(i)
}

func (p *parking) remove(i int) *exchange {
	w := p.waiting[i]
	w.expiry.Stop()
	p.waiting = slices.Delete(p.waiting, i, i+1)
	return w.exchange
}

func (p *parking) empty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting) == 0
}

func (p *parking) abandonAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) > 0 {
		p.remove(0).abandon()
	}
}
