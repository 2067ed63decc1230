package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	json "github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/lifetime"
)

const (
	sessionHeader = "Mcp-Session-Id"

	// firstRetry and lastRetry bound the wait before a stream that has broken is opened again.
	firstRetry, lastRetry = 250 * time.Millisecond, 30 * time.Second
	// maxResumes is how many times in a row a request's stream is asked for in vain before the request fails.
	maxResumes = 4
	// drainTimeout is how long a stream may take to end after its answer, if its connection is to be used again.
	drainTimeout = 20 * time.Millisecond
)

// An Endpoint sends HTTP requests to the one URL of a remote server. An error for which [egress.IsUnsent] is false
// means that the server may have acted on the request.
type Endpoint interface {
	Do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error)
}

// A streamable is MCP's streamable HTTP transport. Each message is a POST, and the reply to a request holds the
// answer, either alone or at the end of a stream of events.
//
// The hard part is that a connection can break at any point. These rules keep a call from running twice:
//
//   - An error wraps errNotSent only if no connection was made, or if the reply's status says that the server did
//     not act.
//   - A stream that breaks is resumed with a GET from its last event, which repeats no request. If that is not
//     possible, the request fails, and its outcome is unknown.
//   - A server that has forgotten the session has not acted either, so the adapter may make a new session and send
//     the request there.
type streamable struct {
	endpoint Endpoint
	mask     func([]byte) []byte
	// adapter gets the server's messages. It is set before the first message is sent.
	adapter *adapter

	mu      sync.Mutex
	session session
	// hangUp ends the stream on which the server sends the session's messages that belong to no request.
	hangUp    context.CancelFunc
	listeners sync.WaitGroup
}

// A session is what every request of the revisions with a handshake has to repeat.
type session struct {
	// id is empty if the server keeps no sessions.
	id       string
	protocol string
}

func (s session) header() http.Header {
	h := http.Header{"Accept": {"application/json, text/event-stream"}}
	if s.id != "" {
		h.Set(sessionHeader, s.id)
	}
	if s.protocol != "" {
		h.Set("Mcp-Protocol-Version", s.protocol)
	}
	return h
}

func (s session) stateless() bool { return s.protocol >= statelessRevision }

// lostBy reports whether a reply says that the server has forgotten the session. MCP prescribes the status 404, and
// many servers send 400.
func (s session) lostBy(res *http.Response) bool {
	return s.id != "" && (res.StatusCode == http.StatusNotFound || res.StatusCode == http.StatusBadRequest)
}

func (t *streamable) send(ctx context.Context, m *outgoing) error {
	s := t.sessionFor(m)
	header := s.header()
	header.Set("Content-Type", "application/json")
	if s.stateless() {
		if m.method == "notifications/cancelled" {
			return nil // Closing the request's stream has said as much.
		}
		mirror(header, m)
	}
	ctx, cancel := lifetime.Within(ctx, t.adapter.life)
	defer cancel()
	res, err := t.endpoint.Do(ctx, http.MethodPost, header, m.body)
	if err != nil {
		return t.broken(ctx, err)
	}
	defer res.Body.Close()
	if res.StatusCode/100 != 2 {
		return t.refused(s, m.id, res)
	}
	switch m.method {
	case "initialize":
		s.id = res.Header.Get(sessionHeader)
		t.begin(s)
	case "notifications/initialized":
		t.startListening(s)
	}
	if m.id != 0 {
		err = t.await(ctx, s, m.id, res)
	}
	if err == nil {
		defer time.AfterFunc(drainTimeout, cancel).Stop()
		_, _ = io.Copy(io.Discard, res.Body) // Failing to drain the reply costs only its connection.
	}
	return err
}

// carries refuses a tool whose schema asks for headers that HTTP cannot carry, as the stateless revision requires.
func (t *streamable) carries(tool *descriptor, revision string) error {
	if revision < statelessRevision {
		return nil
	}
	_, err := mirroredArguments(tool.InputSchema)
	return err
}

func (t *streamable) sessionFor(m *outgoing) session {
	if m.method == "initialize" || m.protocol >= statelessRevision {
		return session{protocol: m.protocol}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return session{id: t.session.id, protocol: m.protocol}
}

// begin makes s the session of all later messages.
func (t *streamable) begin(s session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.session = s
}

// broken returns the error of a request that got no reply. Another server may be at the address when it can next be
// reached, so the tools are compared again before the next call.
func (t *streamable) broken(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		t.adapter.announced.Add(1)
	}
	if egress.IsUnsent(err) {
		return unsent{err}
	}
	return fmt.Errorf("the connection to the server was lost: %w", err)
}

// An unsent is an error that matches errNotSent, and keeps the words of its cause.
type unsent struct{ error }

func (e unsent) Unwrap() []error { return []error{e.error, errNotSent} }

// A StatusError is a reply whose HTTP status is not a success, and which holds no MCP error.
type StatusError struct {
	Status int
	// Location is where a redirect leads.
	Location string
}

func (e *StatusError) Error() string {
	said := fmt.Sprintf("the server answered HTTP %d %s", e.Status, http.StatusText(e.Status))
	if e.Location != "" {
		said += fmt.Sprintf(", and no redirect is followed; it leads to %.200q", e.Location)
	}
	return said
}

// refused handles a reply whose status is not a success.
func (t *streamable) refused(s session, id requestID, res *http.Response) error {
	var m message
	body, err := readBody(res.Body)
	body = t.mask(body)
	isMCP := err == nil && json.Unmarshal(body, &m, lenient) == nil && m.Version == "2.0" && m.Error != nil
	answers := isMCP && string(m.ID) == strconv.Itoa(int(id))
	status := &StatusError{res.StatusCode, string(t.mask([]byte(res.Header.Get("Location"))))}
	switch {
	case s.lostBy(res) && (!answers || res.StatusCode == http.StatusNotFound):
		return errSessionLost
	case answers:
		t.adapter.rpc.receive(body, id)
		return nil
	case res.StatusCode >= 500, res.StatusCode == http.StatusFound, res.StatusCode == http.StatusSeeOther:
		return status // A gateway may give up on a server that is still at work, and a form redirects when it is done.
	case isMCP && res.StatusCode == http.StatusBadRequest:
		return m.Error
	}
	return unsent{status}
}

func readBody(r io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, maxLine+1))
	if len(body) > maxLine {
		return nil, errTooLarge
	}
	return body, err
}

// await reads the reply to the request id until it has brought the answer.
func (t *streamable) await(ctx context.Context, s session, id requestID, res *http.Response) error {
	if !isEventStream(res) {
		body, err := readBody(res.Body)
		if err == nil && !t.adapter.rpc.receive(t.mask(body), id) {
			err = fmt.Errorf("the server's reply, of type %.64q, is no answer in MCP", res.Header.Get("Content-Type"))
		}
		return err
	}
	var at cursor
	err := t.read(res.Body, &at, id)
	for tries := 0; err != nil && tries < maxResumes; tries++ {
		if at.lastID == "" || s.stateless() || errors.Is(err, errTooLarge) || !sleep(ctx, cmp.Or(at.retry, firstRetry<<tries)) {
			break
		}
		// An error in resuming is never returned. It would describe the GET, and so could claim that nothing was sent.
		stream, unopened := t.open(ctx, s, at)
		if unopened != nil {
			continue
		}
		before := at.lastID
		err = t.read(stream, &at, id)
		stream.Close()
		if at.lastID != before {
			tries = -1
		}
	}
	return err
}

func isEventStream(res *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type"))
	return mediaType == "text/event-stream"
}

// read passes on the messages of an event stream, and returns nil as soon as one has answered the request id.
func (t *streamable) read(stream io.Reader, at *cursor, id requestID) error {
	for data, err := range at.events(stream) {
		if errors.Is(err, errTooLarge) {
			return err
		} else if err != nil {
			return fmt.Errorf("the connection to the server was lost: %w", err)
		}
		if t.adapter.rpc.receive(t.mask(data), id) {
			return nil
		}
	}
	return errors.New("the server ended its reply without an answer")
}

// open asks for the rest of the stream that at is in or, if at has no event, for the session's own stream.
func (t *streamable) open(ctx context.Context, s session, at cursor) (io.ReadCloser, error) {
	header := s.header()
	header.Set("Accept", "text/event-stream")
	if at.lastID != "" {
		header.Set("Last-Event-Id", at.lastID)
	}
	res, err := t.endpoint.Do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK || !isEventStream(res) {
		res.Body.Close()
		return nil, &StatusError{Status: res.StatusCode}
	}
	return res.Body, nil
}

// startListening opens the stream of a session whose handshake is complete, in place of that of any earlier session.
func (t *streamable) startListening(s session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.adapter.life.Err() != nil {
		return
	}
	if t.hangUp != nil {
		t.hangUp()
	}
	ctx, cancel := context.WithCancel(t.adapter.life)
	t.session, t.hangUp = s, cancel
	t.listeners.Go(func() { t.listen(ctx, s) })
}

// listen keeps the session's own stream open until ctx ends, unless the server or the grant allows no such stream.
func (t *streamable) listen(ctx context.Context, s session) {
	passing := []int{http.StatusUnauthorized, http.StatusConflict, http.StatusTooManyRequests}
	var at cursor
	for wait, missed := firstRetry, false; ; wait, missed = min(2*wait, lastRetry), true {
		began := time.Now()
		stream, err := t.open(ctx, s, at)
		status, answered := errors.AsType[*StatusError](err)
		_, refused := errors.AsType[egress.ForbiddenError](err)
		final := refused || answered && status.Status < 500 && !slices.Contains(passing, status.Status)
		if missed && (err == nil || final) {
			t.adapter.announce() // The tools may have changed unannounced while there was no stream.
		}
		if final {
			return
		}
		if err == nil {
			_ = t.read(stream, &at, 0) // However the stream ends, it is opened again.
			stream.Close()
		}
		if time.Since(began) > lastRetry {
			wait = firstRetry
		}
		if !sleep(ctx, max(wait, at.retry)) {
			return
		}
	}
}

// wait returns once the adapter's life has ended and nothing listens any longer. It returns the last session.
func (t *streamable) wait() session {
	<-t.adapter.life.Done()
	t.mu.Lock()
	s := t.session
	t.mu.Unlock()
	t.listeners.Wait()
	return s
}

// leave tells the server that it may forget a session. The server will do so in time anyway, so errors are ignored.
func (t *streamable) leave(s session) {
	if s.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
	defer cancel()
	if res, err := t.endpoint.Do(ctx, http.MethodDelete, s.header(), nil); err == nil {
		res.Body.Close()
	}
}
