package host

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/mount"
)

type (
	// A Client is the program or person at the far end of a run. Its ID tells clients apart, its Protocol and
	// Capabilities are as in MCP, and its Peer gets what packages send it during a call.
	Client = caller.Client
	// A Peer is told of progress and log messages through its method Tell, and answers a wrapped server's requests
	// for elicitation, sampling and roots through Ask. All of them have passed masking and the
	// tools/post-execute hooks.
	Peer = caller.Peer
	// A Message is an MCP notification or request from a Package to a client, with its Method and Params. Its Key
	// tells apart the requests that are asked together.
	Message = caller.Message
	// A Server describes what a wrapped server offers besides its tools. Its resources and prompts are reached by
	// calling the tools that its ResourceTool and PromptTool name, so policy and hooks apply to them.
	Server = mount.Server
)

// Sample answers a request for sampling with the composition's model, within the run's token budget. It is for a
// [Peer] that has no model of its own, and ctx must be the one that the peer's Ask was given. It samples only text,
// and without tools.
func Sample(ctx context.Context, m Message) (json.RawMessage, error) {
	call := binding.CallOf(ctx)
	if call == nil {
		return nil, errors.New("sampling works only during a tool call")
	}
	return call.Sample(ctx, m)
}

// Servers returns the wrapped servers whose manifests record more than tools, in the composition's order.
func (r *Run) Servers() []Server { return r.inside().Generation().Servers() }

// Dismiss says that the client with this id has left, so that the processes which servers have for it stop. It does
// not wait for that, and fails any calls that the client still has in flight to them.
func (h *Host) Dismiss(client string) { h.env.Dismiss(client) }
