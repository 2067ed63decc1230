// Package openai is the provider for OpenAI's Responses API, and for Chat Completions as OpenAI, Ollama, llama.cpp,
// vLLM, OpenRouter, Groq, DeepSeek and Mistral serve it.
package openai

import (
	"context"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

// These are the values of [model.Config.API].
const (
	apiResponses = "responses"
	apiChat      = "chat"
)

func specOf(path string) api.Spec {
	return api.Spec{
		BaseURL: "https://api.openai.com/v1", Path: path,
		KeyVariable: "OPENAI_API_KEY", KeyHeader: "Authorization", KeyPrefix: "Bearer ",
	}
}

type provider struct {
	name, effort string
	// api is the API that the composition chose, or empty if it chose none.
	api             string
	responses, chat *api.Endpoint
}

// New is the [model.Factory] for both APIs. config.BaseURL includes the version, as in http://127.0.0.1:11434/v1.
// If config names no API, OpenAI's own address is asked through the Responses API, and any other through Chat
// Completions. If config has no API key, OPENAI_API_KEY is sent to OpenAI's own address, and no key to any other.
func New(config model.Config) (model.Provider, error) {
	if config.API != "" && config.API != apiResponses && config.API != apiChat {
		return nil, fmt.Errorf("api is %q: write %s or %s", config.API, apiResponses, apiChat)
	}
	responses, err := api.New(specOf("responses"), config)
	if err != nil {
		return nil, err
	}
	chat, err := api.New(specOf("chat/completions"), config)
	if err != nil {
		return nil, err
	}
	return &provider{name: config.Name, effort: config.Effort, api: config.API, responses: responses, chat: chat}, nil
}

func (p *provider) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	if p.usesResponses(req) {
		return p.streamResponse(ctx, req, onDelta)
	}
	return p.streamChat(ctx, req, onDelta)
}

func (p *provider) usesResponses(req *model.Request) bool {
	return p.api == apiResponses || p.api == "" && (p.responses.IsVendor() || req.Mends.Has(useResponses))
}

func (p *provider) streamResponse(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	body := p.newResponseRequest(req)
	s := newResponseStream(onDelta)
	alive := func() { onDelta(model.Delta{Kind: model.DeltaAlive}) }
	if _, err := api.Stream(ctx, p.responses, body, alive, s.handle); err != nil {
		return nil, diagnose(err, body)
	} else if s.finish == "" {
		return nil, p.responses.Dropped()
	}
	return s.reply(p.name)
}

func (p *provider) streamChat(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	body := p.newRequest(req)
	s := stream{onDelta: onDelta}
	alive := func() { onDelta(model.Delta{Kind: model.DeltaAlive}) }
	whole, err := api.Stream(ctx, p.chat, body, alive, s.handle)
	switch call, refused := refusedCall(err); {
	case refused && len(req.Tools) > 0:
		return s.replyEndingIn(call, p.name)
	case err != nil:
		return nil, diagnose(err, body)
	case !whole && s.finish == "", s.finish == "error":
		return nil, p.chat.Dropped()
	}
	return s.reply(p.name)
}

// effortFor returns the effort to ask for, which is none if the model has refused the composition's.
func (p *provider) effortFor(req *model.Request) string {
	if slices.Contains(req.Mends.Values(noEffort), p.effort) {
		return ""
	}
	return p.effort
}
