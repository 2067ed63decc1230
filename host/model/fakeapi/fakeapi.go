// Package fakeapi serves strict fakes of three model APIs on loopback, for tests and benchmarks. A fake refuses
// what the real API is known to refuse, in that API's words. It hands any other request to a [model.Provider] that
// plays the model, and streams the reply in the API's format.
//
// The fakes share no code with the providers that they test. Their rules follow the vendors' APIs, so any release
// may make them stricter.
package fakeapi

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/host/model"
)

// An API names a protocol that a fake can serve.
type API string

// These are Anthropic's Messages API, and OpenAI's Chat Completions and Responses APIs.
const (
	Anthropic API = "anthropic"
	Chat      API = "chat"
	Responses API = "responses"
)

// All lists the APIs.
var All = []API{Anthropic, Chat, Responses}

// A Vendor names a server of the Chat API that departs from OpenAI's own.
type Vendor string

const (
	// DeepSeek wants reasoning_content back in every message that has calls.
	DeepSeek Vendor = "deepseek"
	// Groq fails with tool_use_failed if the model calls an unknown tool or breaks a tool's schema.
	Groq Vendor = "groq"
	// Mistral sends thinking, and the text beside it, as an array in content.
	Mistral Vendor = "mistral"
	// Ollama sends nothing of a call until the call is whole.
	Ollama Vendor = "ollama"
)

// Options describe the account and the model behind a fake. The zero value is a model that needs no key.
type Options struct {
	Vendor Vendor
	// Key is the API key that requests must have, if any, and Headers names other headers that they must have.
	Key     string
	Headers []string
	// Think makes the model begin every reply with thinking.
	Think bool
	// ThinkingTokens is how many tokens the model spends on thinking. A request that allows no more than that
	// gets a reply that ends within the thinking.
	ThinkingTokens int
	// Blind makes the model refuse all images.
	Blind bool
	// MaxImages bounds a request's images, MaxOutput the reply that it may ask for, and ContextWindow its tokens.
	// Zero means the API's highest limit for images, and no limit for the others.
	MaxImages, MaxOutput, ContextWindow int
	// Verbatim holds the answers to the first requests that are accepted, in place of the model's. The fake did
	// not sign the thinking in them, so with Verbatim it takes back any signature.
	Verbatim []Response
}

// A Response is an answer that a fake sends as it stands, split at arbitrary bytes. A zero Status means 200.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// A Request is one that a fake has received.
type Request struct {
	Path   string
	Header http.Header
	Body   string
	// Refusal is nil unless the request broke one of the API's rules.
	Refusal *Error
}

// A Server is a running fake.
type Server struct {
	// URL is the value for agent.model.baseURL.
	URL string

	api   API
	model model.Provider
	opts  Options

	mu       sync.Mutex
	requests []Request
	accepted int
	replies  int
	holds    []*Hold
}

// A Test is the part of testing.TB that a fake needs.
type Test interface{ Cleanup(func()) }

// Start starts a fake that runs until the test ends.
//
// The model m is given each accepted request as it came over the wire. So the request has no Purpose, Agent or
// native data, and its Turn counts all the replies that the fake has finished. The deltas that m reports are sent at
// once, and the rest of the reply when m returns. If m fails with an [*Error], the fake answers with that error.
func Start(t Test, api API, m model.Provider, opts Options) *Server {
	s := &Server{api: api, model: m, opts: opts}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections() // Closing the connections ends the streams that are still held.
		server.Close()
	})
	s.URL = server.URL
	if api != Anthropic {
		s.URL += "/v1"
	}
	return s
}

// Settings returns the members of a composition's agent.model that choose this fake and the named model, in YAML's
// flow style and without braces.
func (s *Server) Settings(name string) string {
	if s.api == Anthropic {
		return fmt.Sprintf("provider: anthropic, name: %q, baseURL: %q", name, s.URL)
	}
	return fmt.Sprintf("provider: openai, api: %s, name: %q, baseURL: %q", s.api, name, s.URL)
}

// Requests returns the requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns the errors for the requests that broke a rule, oldest first.
func (s *Server) Refusals() (refusals []*Error) {
	for _, r := range s.Requests() {
		if r.Refusal != nil {
			refusals = append(refusals, r.Refusal)
		}
	}
	return refusals
}

// A body is the decoded body of a request to one of the APIs.
type body interface {
	// judge returns the first rule that the request breaks, or nil. It adds the request's content to j.seen.
	judge(j *judgement) *Error
	// encoder returns the encoder for the reply. It may be called only after judge has accepted the request.
	encoder(out *output) encoder
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	raw, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client has gone.
	}
	j := &judgement{Options: s.opts, api: s.api}
	b, refusal := j.admit(r, raw)
	n, turn := s.record(Request{Path: r.URL.Path, Header: r.Header, Body: string(raw), Refusal: refusal})
	switch {
	case refusal != nil:
		refusal.send(w, s.api)
	case n < len(s.opts.Verbatim):
		s.opts.Verbatim[n].send(w)
	case s.model == nil:
		invalid("The fake has no answer left.").send(w, s.api)
	default:
		j.seen.Turn = turn
		out := &output{w: w, serial: n, inputTokens: j.tokens}
		(&relay{server: s, out: out, encoder: b.encoder(out)}).run(r.Context(), &j.seen)
	}
}

// record notes a request. It returns how many were accepted before it, and how many replies are finished.
func (s *Server) record(r Request) (accepted, replies int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests, accepted = append(s.requests, r), s.accepted
	if r.Refusal == nil {
		s.accepted++
	}
	return accepted, s.replies
}

func (s *Server) countReply() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies++
}

func (r Response) send(w http.ResponseWriter) {
	for name, values := range r.Header {
		w.Header().Set(name, strings.Join(values, ", "))
	}
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	random := rand.New(rand.NewPCG(1, uint64(len(r.Body))))
	for rest := r.Body; rest != ""; {
		n := min(1+random.IntN(40), len(rest))
		io.WriteString(w, rest[:n])
		w.(http.Flusher).Flush()
		rest = rest[n:]
	}
}
