package hosttest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/model"
)

// A Model is a provider that records its requests. A composition names it so:
//
//	agent: {model: {provider: fake, name: x}}
type Model struct {
	answer func(context.Context, *model.Request) (*model.Reply, error)

	mu       sync.Mutex
	requests []model.Request
}

// ModelFunc returns a model that answers from a function, which may be called from several goroutines.
func ModelFunc(answer func(context.Context, *model.Request) (*model.Reply, error)) *Model {
	return &Model{answer: answer}
}

// Replies returns a model that gives each step of a session the reply for its turn, so that a resumed
// run gets the same ones. Other requests, such as for a summary, get their purpose as the text.
func Replies(replies ...*model.Reply) *Model {
	return ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		switch {
		case req.Purpose != "":
			return Say(req.Purpose), nil
		case req.Turn >= len(replies):
			return nil, fmt.Errorf("the fake model has no reply for turn %d", req.Turn)
		}
		return replies[req.Turn], nil
	})
}

// Say returns a reply with no calls.
func Say(text string) *model.Reply { return &model.Reply{Text: text, Stop: model.StopEnd} }

// Use returns a reply that makes calls. The host gives an id to each that has none.
func Use(calls ...model.Call) *model.Reply {
	return &model.Reply{Calls: calls, Stop: model.StopToolUse}
}

// Stream implements [model.Provider]. The text arrives as one delta.
func (m *Model) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	recorded := *req
	recorded.Messages, recorded.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
	m.mu.Lock()
	m.requests = append(m.requests, recorded)
	m.mu.Unlock()

	answer, err := m.answer(ctx, req)
	if err != nil {
		return nil, err
	}
	if answer.Text != "" {
		onDelta(model.Delta{Kind: model.DeltaText, Text: answer.Text})
	}
	reply := *answer // The reply is copied, because the host may modify it.
	reply.Calls = slices.Clone(reply.Calls)
	return &reply, nil
}

// Requests returns the requests so far, oldest first.
func (m *Model) Requests() []model.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Providers returns the value for host.Options.Providers in which m is named "fake".
func (m *Model) Providers() map[string]model.Factory {
	return map[string]model.Factory{"fake": func(model.Config) (model.Provider, error) { return m, nil }}
}

// WithModel makes m the provider "fake" of the hosts that are opened from now on.
func (s *Site) WithModel(m *Model) *Site {
	s.Options.Providers = m.Providers()
	return s
}
