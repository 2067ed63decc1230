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
	// The version that other servers of this API imitate.
	Header: map[string]string{"Anthropic-Version": "2023-06-01"},
}

type provider struct {
	name     string
	endpoint *api.Endpoint
}

// New is a [model.Factory]. The base URL does not include /v1. The key is config's. Without one,
// Anthropic's own address gets ANTHROPIC_API_KEY, and any other gets no key.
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
