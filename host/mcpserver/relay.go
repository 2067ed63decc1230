package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/lifetime"
)

// These are MCP's names for the messages that a server may send to its client.
const (
	methodProgress         = "notifications/progress"
	methodLog              = "notifications/message"
	methodUpdated          = "notifications/resources/updated"
	methodResourcesChanged = "notifications/resources/list_changed"
	methodElicited         = "notifications/elicitation/complete"
	methodElicit           = "elicitation/create"
	methodSample           = "sampling/createMessage"
	methodRoots            = "roots/list"
)

// Tell implements [host.Peer]. Notifications have no reply, so one that cannot be delivered is dropped.
//
//nolint:staticcheck // MCP deprecates logging, but servers and clients still use it.
func (x *exchange) Tell(ctx context.Context, m host.Message) {
	params, carrier := parseObject(m.Params), x.carrier.Load()
	switch {
	case m.Method == methodUpdated:
		x.resourceUpdated(ctx, m.Package, params)
		return
	case m.Method == methodResourcesChanged:
		x.resourcesChanged(ctx)
		return
	case carrier == nil && x.stateless:
		return
	case carrier == nil: // The call is over, so the message goes on the session's own stream.
		carrier = &request{ctx: x.conn.ctx, peer: x.peer}
	}
	ctx, cancel := lifetime.Within(carrier.ctx, ctx)
	defer cancel()
	switch token := carrier.meta["progressToken"]; {
	case m.Method == methodProgress && token != nil:
		_, _ = x.send(ctx, carrier.peer, m.Method, params.with("progressToken", token))
	case m.Method == methodElicited && !x.stateless:
		_, _ = x.send(ctx, carrier.peer, m.Method, params)
	case m.Method == methodLog: // The MCP SDK compares the message's level with the one that the client has set.
		_ = carrier.peer.Log(ctx, &mcp.LoggingMessageParams{
			Level: mcp.LoggingLevel(params.text("level")), Logger: cmp.Or(params.text("logger"), m.Package), Data: params["data"],
		})
	}
}

// Ask implements [host.Peer].
func (x *exchange) Ask(ctx context.Context, questions []host.Message) ([]json.RawMessage, error) {
	for _, q := range questions {
		if err := x.canAsk(q); err != nil {
			return nil, err
		}
	}
	if x.rounds != nil {
		return x.rounds.ask(ctx, questions)
	}
	ctx, cancel := lifetime.Within(x.request.ctx, ctx)
	defer cancel()
	answers := make([]json.RawMessage, len(questions))
	asking, ctx := errgroup.WithContext(ctx)
	for i, q := range questions {
		asking.Go(func() error {
			answer, err := x.send(ctx, x.peer, q.Method, parseObject(q.Params))
			answers[i] = encode(answer)
			return err
		})
	}
	return answers, asking.Wait()
}

// canAsk returns why the question cannot be put to the client, or nil.
//
//nolint:staticcheck // MCP deprecates sampling and roots, but servers and clients still use them.
func (x *exchange) canAsk(q host.Message) error {
	has := x.capabilities
	switch url := parseObject(q.Params).text("mode") == "url"; {
	case x.stateless && x.rounds == nil:
		return fmt.Errorf("a client cannot be asked anything during %s", x.method)
	case q.Method == methodSample && has.Sampling == nil:
		return errors.New("the client does not support sampling")
	case q.Method == methodRoots && has.RootsV2 == nil:
		return errors.New("the client does not support roots")
	case q.Method == methodSample, q.Method == methodRoots:
		return nil
	case q.Method != methodElicit:
		return fmt.Errorf("a client cannot be asked %.80q", q.Method)
	case has.Elicitation == nil:
		return errors.New("the client does not support elicitation")
	case url && has.Elicitation.URL == nil:
		return errors.New("the client does not support elicitation by URL")
	case !url && has.Elicitation.Form == nil && has.Elicitation.URL != nil:
		return errors.New("the client does not support elicitation by form")
	}
	return nil
}
