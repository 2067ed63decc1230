// Package openai is the provider for OpenAI's Responses API, and for Chat Completions as OpenAI, Ollama, llama.cpp,
// vLLM, OpenRouter, Groq, DeepSeek and Mistral serve it.
package openai

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/sdk"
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
	mask            func(string) string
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
	return &provider{name: config.Name, effort: config.Effort, api: config.API, responses: responses, chat: chat, mask: config.Mask}, nil
}

func (p *provider) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	// Routers pass a request for one of Anthropic's models on, so its rule for names applies here too.
	fitted, err := api.Fit(ctx, req, api.Rules{PlainNames: strings.Contains(p.name, "claude")})
	if err != nil {
		return nil, err
	}
	if p.usesResponses(req) {
		return fitted.Restore(p.streamResponse(ctx, fitted, onDelta))
	}
	return fitted.Restore(p.streamChat(ctx, fitted, onDelta))
}

// MaxTools implements [model.ToolLimiter]. Other servers have copied OpenAI's limit, or pass requests on to it.
func (*provider) MaxTools() int { return 128 }

// CheckTool implements [model.ToolLimiter].
func (*provider) CheckTool(t sdk.Tool) error { return api.CheckTool(t) }

func (p *provider) usesResponses(req *model.Request) bool {
	return p.api == apiResponses || p.api == "" && (p.responses.IsVendor() || req.Mends.Has(useResponses))
}

func (p *provider) streamResponse(ctx context.Context, fitted *api.Fitted, onDelta func(model.Delta)) (*model.Reply, error) {
	body := p.newResponseRequest(fitted.Request)
	s := newResponseStream(onDelta)
	alive := func() { onDelta(model.Delta{Kind: model.DeltaAlive}) }
	if _, err := api.Stream(ctx, p.responses, body, alive, s.handle); err != nil {
		return nil, diagnose(fitted.Mend(err, body), body)
	} else if s.finish == "" {
		return nil, p.responses.Dropped()
	}
	reply, err := s.reply(p.name)
	if err == nil && p.holdsSecret(reply) {
		// The layout would be logged beside the masked reply, and its checksum would confirm a guess at the secret.
		// Its reasoning could not be sent back in any case.
		reply.Native = nil
	}
	return reply, err
}

func (p *provider) holdsSecret(reply *model.Reply) bool {
	holds := func(text string) bool { return p.mask != nil && p.mask(text) != text }
	return holds(reply.Text) || slices.ContainsFunc(reply.Calls, func(c model.Call) bool { return holds(c.Name) || holds(c.Arguments) })
}

func (p *provider) streamChat(ctx context.Context, fitted *api.Fitted, onDelta func(model.Delta)) (*model.Reply, error) {
	body := p.newRequest(fitted.Request)
	s := stream{onDelta: onDelta}
	alive := func() { onDelta(model.Delta{Kind: model.DeltaAlive}) }
	whole, err := api.Stream(ctx, p.chat, body, alive, s.handle)
	switch call, refused := refusedCall(err); {
	case refused && len(fitted.Request.Tools) > 0:
		return s.replyEndingIn(call, p.name)
	case err != nil:
		return nil, diagnose(fitted.Mend(err, body), body)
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
