// Package anthropic is the provider for the Anthropic Messages API.
package anthropic

import (
	"cmp"
	"context"
	"fmt"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/sdk"
)

// These are the versions of the Messages API to ask for. The provider uses nothing in which they differ, and falls back
// on the old one for a server that does not know the other.
const (
	version    = "2026-10-21"
	oldVersion = "2023-06-01"
)

func specOf(version string) api.Spec {
	return api.Spec{
		BaseURL: "https://api.anthropic.com", Path: "v1/messages",
		KeyVariable: "ANTHROPIC_API_KEY", KeyHeader: "X-Api-Key",
		Header: map[string]string{"Anthropic-Version": version},
	}
}

type provider struct {
	name, effort          string
	maxTokens             int // maxTokens is the limit for a request that sets none.
	endpoint, oldEndpoint *api.Endpoint
	mask                  func(string) string // mask may be nil.
}

// New is the [model.Factory] for the Anthropic Messages API. config.BaseURL does not include /v1. If config
// has no API key, ANTHROPIC_API_KEY is sent to Anthropic's own address, and no key to any other.
func New(config model.Config) (_ model.Provider, err error) {
	if config.Effort == "none" || config.Effort == "minimal" {
		return nil, fmt.Errorf("this API has no effort %q: the least is low", config.Effort)
	}
	p := &provider{name: config.Name, effort: config.Effort, mask: config.Mask, maxTokens: min(roomyMaxTokens, cmp.Or(config.ContextWindow/2, roomyMaxTokens))}
	p.endpoint, err = api.New(specOf(version), config)
	if err != nil {
		return nil, err
	}
	p.oldEndpoint, err = api.New(specOf(oldVersion), config)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *provider) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	fitted, err := api.Fit(ctx, req, api.Rules{PlainNames: true, TextErrors: true})
	if err != nil {
		return nil, err
	}
	req = fitted.Request
	body := newRequest(p.name, req)
	if err := p.tune(body, req); err != nil {
		return nil, fmt.Errorf("encode the model's request: %w", err)
	}
	endpoint := p.endpoint
	if req.Mends.Has(mendOldVersion) {
		endpoint = p.oldEndpoint
	}
	s := stream{onDelta: onDelta, prefix: body.prefix, mask: p.mask}
	alive := func() { onDelta(model.Delta{Kind: model.DeltaAlive}) }
	whole, err := api.Stream(ctx, endpoint, body, alive, s.handle)
	if err != nil {
		return nil, fitted.Mend(p.diagnose(body, err), body)
	} else if !whole && s.stop == "" {
		return nil, endpoint.Dropped()
	}
	return fitted.Restore(s.reply())
}

// MaxTools implements [model.ToolLimiter]. The API has no limit.
func (*provider) MaxTools() int { return 0 }

// CheckTool implements [model.ToolLimiter].
func (*provider) CheckTool(t sdk.Tool) error { return api.CheckTool(t) }
