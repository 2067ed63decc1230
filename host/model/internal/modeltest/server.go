// Package modeltest has a loopback model API, and the tests that every provider must pass against it.
package modeltest

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host/model"
)

// An API is a provider under test.
type API struct {
	Name string
	New  model.Factory
	// Check returns why the real API would refuse a request with this body, or nil.
	Check func(body []byte) error
	// These are sample streams in the API's format. Hello says "Hello", CutOff ends within a call to the tool
	// add, and Empty holds no content.
	Hello, CutOff, Empty string
}

// A Response is a test server's answer to one request. A zero Status means 200.
type Response struct {
	Status     int
	RetryAfter string
	Body       string
}

// A Request is one that a test server has received.
type Request struct {
	Path   string
	Header http.Header
	Body   string
}

// A Server is a fake model API. It fails the test if a request is not valid, or if it has no response left.
type Server struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// Serve starts a server that gives the responses in order, each split at arbitrary bytes. The server stops
// when the test ends.
func (a API) Serve(t *testing.T, responses ...Response) *Server {
	s := &Server{}
	random := rand.New(rand.NewPCG(1, uint64(len(t.Name()))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = a.Check(body)
		}
		s.requests = append(s.requests, Request{r.URL.Path, r.Header, string(body)})
		if err != nil || len(s.requests) > len(responses) {
			t.Errorf("request %d of %d: %v\n%s", len(s.requests), len(responses), err, body)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		res := responses[len(s.requests)-1]
		if res.Status != 0 {
			w.Header().Set("Retry-After", res.RetryAfter)
			w.WriteHeader(res.Status)
		}
		for rest := res.Body; rest != ""; {
			n := min(1+random.IntN(40), len(rest))
			io.WriteString(w, rest[:n])
			w.(http.Flusher).Flush()
			rest = rest[n:]
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns the requests that the server has received so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Provider returns a provider for the named model at the server s, with no API key.
func (a API) Provider(t *testing.T, s *Server, name string) model.Provider {
	t.Helper()
	p, err := a.New(model.Config{Name: name, BaseURL: s.URL})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Exchange has the provider send req to a server that answers with stream. It returns the request's body and
// the reply, and checks that the streamed deltas add up to that reply.
func (a API) Exchange(t *testing.T, req *model.Request, stream string) (sent string, reply *model.Reply) {
	t.Helper()
	s := a.Serve(t, Response{Body: stream})
	text, arguments := "", map[int]string{}
	reply, err := a.Provider(t, s, "m").Stream(t.Context(), req, func(d model.Delta) {
		switch d.Kind {
		case model.DeltaText:
			text += d.Text
		case model.DeltaArguments:
			arguments[d.Call] += d.Text
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	Equal(t, text, reply.Text)
	for i, c := range reply.Calls {
		Equal(t, arguments[i], c.Arguments)
	}
	return s.Requests()[0].Body, reply
}

// Events returns a stream of server-sent events, one for each piece of data.
func Events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// EqualJSON fails the test unless got and want are the same JSON value.
func EqualJSON(t *testing.T, got, want string) {
	t.Helper()
	var g, w any
	if json.Unmarshal([]byte(got), &g) != nil || json.Unmarshal([]byte(want), &w) != nil || !reflect.DeepEqual(g, w) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
