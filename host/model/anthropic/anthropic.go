// Package anthropic is the provider for the Anthropic Messages API.
package anthropic

import (
	"context"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

var spec = api.Spec{
	BaseURL: "https://api.anthropic.com", Path: "v1/messages",
	KeyVariable: "ANTHROPIC_API_KEY", KeyHeader: "X-Api-Key",
	// This is the version of the Messages API to ask for. Other vendors' servers that imitate the API implement it
	// too.
	Header: map[string]string{"Anthropic-Version": "2023-06-01"},
}

type provider struct {
	name     string
	endpoint *api.Endpoint
}

// New is the [model.Factory] for the Anthropic Messages API. config.BaseURL does not include /v1. If config
// has no API key, ANTHROPIC_API_KEY is sent to Anthropic's own address, and no key to any other.
func New(config model.Config) (model.Provider, error) {
	endpoint, err := api.New(spec, config)
	if err != nil {
		return nil, err
	}
	return &provider{name: config.Name, endpoint: endpoint}, nil
}

func (p *provider) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	s := stream{onDelta: onDelta}
	alive := func() { onDelta(model.Delta{Kind: model.DeltaAlive}) }
	whole, err := api.Stream(ctx, p.endpoint, newRequest(p.name, req), alive, s.handle)
	if err != nil {
		return nil, err
	} else if !whole && s.stop == "" {
		return nil, p.endpoint.Dropped()
	}
	return s.reply()
}
