package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

// A server asks its client for input in one of two ways. With a handshake, it sends a request of its own while the
// call stays open. In the stateless revision, it answers the call with "input_required", and is called again with
// the answers. Both become the binding client.ask, so the client need not speak the server's revision.

const (
	methodElicit = "elicitation/create"
	methodSample = "sampling/createMessage"
	methodRoots  = "roots/list"

	// A server may have maxQuestions requests open at once, of maxQuestionBytes in all.
	maxQuestions, maxQuestionBytes = 16, maxLine
	// maxRounds is how many times one call may be answered with "input_required".
	maxRounds = 32
	// maxID bounds the id of a server's request, which the reply repeats.
	maxID = 256
)

// questions holds a server's own requests that have yet to be answered. It is safe for concurrent use.
type questions struct {
	mu   sync.Mutex
	open map[string]context.CancelFunc // By the request's id, as JSON.
	size int
}

// admit reports whether there is room for a request, and notes how to cancel it if so.
func (q *questions) admit(m *message, cancel context.CancelFunc) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.open) == maxQuestions || q.size+len(m.Params) > maxQuestionBytes || q.open[string(m.ID)] != nil {
		return false
	} else if q.open == nil {
		q.open = map[string]context.CancelFunc{}
	}
	q.open[string(m.ID)] = cancel
	q.size += len(m.Params)
	return true
}

func (q *questions) release(m *message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.open, string(m.ID))
	q.size -= len(m.Params)
}

func (q *questions) cancel(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if cancel := q.open[id]; cancel != nil {
		cancel()
	}
}

// requested implements [inbox].
func (a *adapter) requested(m *message, on *request) {
	if len(m.ID) > maxID {
		return
	}
	refuse := func(code int, why string) { a.rpc.post(message{ID: m.ID, Error: &rpcError{Code: code, Message: why}}) }
	// The owner is found before the next message is read, since that message may end the call.
	c, unowned := a.calls.owner(on)
	switch {
	case m.Method == methodElicit, m.Method == methodSample:
	case m.Method == methodRoots && a.config.Manifest.MCP != nil:
		if roots := a.knownRoots(c, unowned); roots != nil {
			a.rpc.post(message{ID: m.ID, Result: roots})
			return
		}
	case m.Method == "ping":
		a.rpc.post(message{ID: m.ID, Result: object{}.encode()})
		return
	default:
		refuse(codeMethodNotFound, fmt.Sprintf("frockhost does not offer %.64q to servers", m.Method))
		return
	}
	if c == nil {
		refuse(codeInternal, fmt.Sprintf("%s was not answered: %v", m.Method, unowned))
		return
	}
	wanted, cancel := context.WithCancel(a.life)
	if !a.questions.admit(m, cancel) {
		cancel()
		refuse(codeInternal, fmt.Sprintf("a server may have %d requests open at once, of %d MiB in all", maxQuestions, maxQuestionBytes>>20))
		return
	}
	a.calls.countAsking(c, 1)
	go func() {
		defer cancel()
		result, err := a.answer(wanted, m, c)
		// On a shared stream the owner was a guess among one client's calls. If that call has ended first, the guess
		// was wrong, and the request is put to the client again in another.
		for err != nil && on == nil && c.ctx.Err() != nil && wanted.Err() == nil {
			c = a.calls.successor(c)
			if c == nil {
				break
			}
			result, err = a.answer(wanted, m, c)
		}
		a.questions.release(m)
		switch {
		case wanted.Err() != nil: // The server has cancelled its request, or has ended.
		case err == nil:
			a.rpc.post(message{ID: m.ID, Result: result})
		case wire.CodeOf(err) == wire.CodeDenied:
			refuse(codeMethodNotFound, fmt.Sprintf("frockhost does not offer %s to this server: %v", m.Method, err))
		default:
			refuse(codeInternal, fmt.Sprintf("%s was not answered: %v", m.Method, err))
		}
	}()
}

// answer returns the result of a server's own request, which belongs to the call c. wanted ends if the server no
// longer waits for it. The request has been counted in c.asking, and answer takes it off again.
func (a *adapter) answer(wanted context.Context, m *message, c *call) (jsontext.Value, error) {
	defer a.calls.countAsking(c, -1)
	ctx, cancel := lifetime.Within(c.ctx, wanted)
	defer cancel()
	const key = "request"
	answers, err := a.ask(ctx, c, []*wire.ClientMessage{{Key: key, Method: m.Method, Body: m.Params}})
	return answers.get(key), err
}

// ask puts a server's requests to the client of c, all at once, and returns the result of each under its key.
func (a *adapter) ask(ctx context.Context, c *call, requests []*wire.ClientMessage) (answers object, _ error) {
	var asked, answered wire.ClientMessages
	for _, r := range requests {
		if r.GetMethod() == methodRoots && !a.config.asksForRoots(c.client.GetCapabilities()) {
			answers = answers.with(r.GetKey(), a.grantedRoots())
			continue
		}
		// With includeContext, the client would show the model what other servers have said.
		r.Body = normalized(objectOf(r.GetBody()).without("includeContext").encode())
		asked.Messages = append(asked.Messages, r)
	}
	if len(asked.GetMessages()) == 0 {
		return answers, nil
	}
	if err := a.host.Call(ctx, wire.MethodClientAsk, &asked, &answered); err != nil {
		return nil, err
	}
	for _, m := range answered.GetMessages() {
		result := jsontext.Value(m.GetBody())
		i := slices.IndexFunc(requests, func(r *wire.ClientMessage) bool { return r.GetKey() == m.GetKey() })
		if m.GetMethod() == methodRoots {
			result = a.rootsWithinGrants(result)
		} else if m.GetMethod() == methodElicit && i >= 0 {
			result = withDefaults(requests[i].GetBody(), result)
		}
		answers = answers.with(m.GetKey(), result)
	}
	return answers, nil
}

// converse sends the request of a call, and sends it again with the client's answers for as long as the server
// requires input. It returns the final result.
func (a *adapter) converse(r request) (jsontext.Value, error) {
	ctx, first := r.call.ctx, r.params
	for round := range maxRounds {
		raw, err := a.request(ctx, r)
		if round > 0 && errors.Is(err, errNotSent) {
			return nil, unfinished("it could not be sent its input: %v", err) // The call itself was made.
		} else if err != nil || !a.agreed.Load().stateless() {
			return raw, err
		}
		res := objectOf(raw)
		if stringOf(res.get("resultType")) != "input_required" {
			return raw, nil
		}
		var requests []*wire.ClientMessage
		for _, m := range objectOf(res.get("inputRequests")) {
			one := objectOf(m.value)
			requests = append(requests, &wire.ClientMessage{Key: m.name, Method: stringOf(one.get("method")), Body: one.get("params")})
		}
		if len(requests) > maxQuestions {
			return nil, unfinished("it asked %d questions at once, and the limit is %d", len(requests), maxQuestions)
		} else if len(requests) == 0 { // The server is busy, and wants to be called again.
			sleep(ctx, time.Duration(round)*paceEvery)
		}
		answers, err := a.ask(ctx, r.call, requests)
		if err != nil {
			return nil, unfinished("it needs input that it could not be given: %v", err)
		}
		r.params = first.with("inputResponses", answers.encodeOrNil()).with("requestState", res.get("requestState"))
	}
	return nil, unfinished("it still needed input after %d rounds", maxRounds)
}

// An unfinishedError says that the server is waiting for input which it will not get.
type unfinishedError string

func (e unfinishedError) Error() string { return "the server did not finish the call: " + string(e) }

func unfinished(format string, args ...any) error {
	return unfinishedError(fmt.Sprintf(format, args...))
}
