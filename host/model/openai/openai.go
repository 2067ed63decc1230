// Package openai is the provider for Chat Completions, as OpenAI, Ollama, llama.cpp, vLLM, OpenRouter and
// Groq serve it.
package openai

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

var spec = api.Spec{
	BaseURL: "https://api.openai.com/v1", Path: "chat/completions",
	KeyVariable: "OPENAI_API_KEY", KeyHeader: "Authorization", KeyPrefix: "Bearer ",
}

type provider struct {
	name     string
	endpoint *api.Endpoint
	// These flags record that the server has refused images, or wants max_completion_tokens in place of
	// max_tokens. A refusal is the only way to learn what a server accepts.
	noImages, newLimit atomic.Bool
}

// New is the [model.Factory] for the Chat Completions API. config.BaseURL includes the version, as in
// http://127.0.0.1:11434/v1. If config has no API key, OPENAI_API_KEY is sent to OpenAI's own address, and no
// key to any other.
func New(config model.Config) (model.Provider, error) {
	endpoint, err := api.New(spec, config)
	if err != nil {
		return nil, err
	}
	p := &provider{name: config.Name, endpoint: endpoint}
	p.newLimit.Store(endpoint.IsVendor())
	return p, nil
}

func (p *provider) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	body := p.newRequest(req)
	s := stream{onDelta: onDelta}
	alive := func() { onDelta(model.Delta{Kind: model.DeltaAlive}) }
	whole, err := api.Stream(ctx, p.endpoint, body, alive, s.handle)
	if err != nil {
		return nil, p.learn(body, err)
	} else if !whole && s.finish == "" || s.finish == "error" {
		return nil, p.endpoint.Dropped()
	}
	return s.reply(p.name)
}

var (
	aboutImages = regexp.MustCompile(`(?i)image|multi-?modal|\bvision|content.* must be a string`)
	aboutLimit  = regexp.MustCompile(`max_tokens.*max_completion_tokens`)
)

// learn looks at the error for a request that was sent. If the server refused something that the next request
// can do without, learn remembers that and makes the error transient, so that the host tries again.
func (p *provider) learn(sent *request, err error) error {
	failure, ok := errors.AsType[*model.Error](err)
	switch {
	case !ok || failure.Kind == model.TooLong:
		return err
	case sent.hasImages && aboutImages.MatchString(failure.Message):
		p.noImages.Store(true)
	case sent.MaxTokens > 0 && aboutLimit.MatchString(failure.Message):
		p.newLimit.Store(true)
	default:
		return err
	}
	failure.Kind = model.Transient
	return failure
}
