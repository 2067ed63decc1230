package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/sdk"
)

// An operation is the work that answers one kind of MCP request.
type operation func(*exchange, context.Context) (mcp.Result, error)

// An exchange is one operation for a client, from its request to its final result. It is the [host.Peer] of the calls
// that it makes, which is why their progress, log messages and questions can reach no other client.
type exchange struct {
	*conn
	*request // request is the one that began the exchange.

	// carrier is the request that now waits for the result. A stateless client sends a new request after each
	// question, and has none open meanwhile. Then, and once the exchange is over, carrier is nil.
	carrier atomic.Pointer[request]
	// rounds is nil unless questions must reach the client as results of the type input_required.
	rounds *rounds

	claimed json.RawMessage  // claimed holds the request's real arguments, once there is memory for them.
	ticket  *inflight.Ticket // ticket holds that memory, and the result's, until the response has been written.
}

// serve answers one request with op, and sends any pending notices along with it, since an HTTP client may have no
// other stream open.
func (s *server) serve(r *request, op operation) (mcp.Result, error) {
	c, ctx, leave, err := s.enter(r)
	if err != nil {
		return nil, err
	}
	defer leave()
	defer c.tell(ctx, r)
	x := &exchange{conn: c, request: r}
	if r.stateless && r.repeatable {
		return x.serveInRounds(ctx, op)
	}
	x.carrier.Store(r)
	defer x.finish(r.ctx)
	return op(x, ctx)
}

// finish ends the exchange, and releases its share of the server's memory when written ends.
func (x *exchange) finish(written context.Context) {
	x.carrier.Store(nil)
	if x.ticket != nil {
		context.AfterFunc(written, x.ticket.Release)
	}
}

// claim waits until there is memory for the request's arguments, and puts them in x.claimed.
func (x *exchange) claim(ctx context.Context) (err error) {
	x.claimed, x.ticket, err = x.intake.claim(ctx, x.share, x.arguments)
	return err
}

// errNoSuchTool is returned by [exchange.execute], together with the result that says so.
var errNoSuchTool = errors.New("there is no such tool")

// callForResult makes the one call whose result becomes the exchange's. Only that call's approval can be stored, since
// a stored question is answered by repeating the whole exchange.
func (x *exchange) callForResult(ctx context.Context, tool string, arguments json.RawMessage) (*sdk.Result, error) {
	opts := &host.RunOptions{Approve: x.approve}
	if x.rounds != nil {
		opts.Approve, opts.Answer = x.approveLater, x.rounds.approval
	}
	return x.execute(inflight.WithTicket(ctx, x.ticket), opts, tool, arguments)
}

// execute takes one call through the pipeline, in a run of its own. It always returns a result.
func (x *exchange) execute(ctx context.Context, opts *host.RunOptions, tool string, arguments json.RawMessage) (*sdk.Result, error) {
	opts.Session, opts.Responder = x.session, host.Responder{Kind: host.ResponderMCPClient, Name: x.clientName}
	opts.Client = &host.Client{ID: x.clientID, Protocol: x.protocol, Capabilities: x.declared(), Peer: x}
	run, err := x.host.Begin(ctx, opts)
	if err != nil {
		return unserved(ctx, tool, err), nil
	}
	defer x.closeRun(run)
	exposed, err := run.Expose(ctx)
	if err != nil {
		return unserved(ctx, tool, err), nil
	}
	res, err := exposed.Call(ctx, tool, arguments)
	if err != nil {
		return unserved(ctx, tool, err), nil
	}
	named := func(t host.Tool) bool { return t.Name == tool }
	if res.ErrorKind == sdk.KindRecoverable && !slices.ContainsFunc(run.Listed(ctx), named) && !slices.ContainsFunc(run.Tools(), named) {
		return res, errNoSuchTool
	}
	return res, nil
}

// consult calls one of the two tools that stand for a server's resources and prompts, for the exchange's result.
func (x *exchange) consult(ctx context.Context, tool string, q query) *sdk.Result {
	if x.ticket == nil {
		if err := x.claim(ctx); err != nil {
			return unserved(ctx, tool, err)
		}
	}
	q.Arguments = x.claimed
	res, _ := x.callForResult(ctx, tool, encode(q)) // The result describes any error.
	return res
}

// lookUp is like [exchange.consult], for a call that is only a step toward the result. Several may run at once.
func (x *exchange) lookUp(ctx context.Context, tool string, q query) (object, error) {
	arguments := encode(q)
	ticket, err := x.share.Admit(ctx, inflight.Weigh(arguments))
	if err != nil {
		return document(unserved(ctx, tool, err))
	}
	defer ticket.Release()
	// The result describes any error.
	res, _ := x.execute(inflight.WithTicket(ctx, ticket), &host.RunOptions{Approve: x.approve}, tool, arguments)
	return document(res)
}

// A query holds the arguments of the two tools that stand for a server's resources and prompts. An empty query lists
// the resources.
type query struct {
	URI       string          `json:"uri,omitempty"`
	Subscribe *bool           `json:"subscribe,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Complete  *partial        `json:"complete,omitempty"`
}

// unserved returns the error result for a call that err kept from running at all.
func unserved(ctx context.Context, tool string, err error) *sdk.Result {
	if _, blocked := errors.AsType[*waterfall.BlockedError](err); blocked {
		return sdk.ErrorResult(sdk.KindHookFailed, "%.80s did not run: %v", tool, err)
	}
	if errors.Is(err, host.ErrDraining) || ctx.Err() != nil {
		return sdk.ErrorResult(sdk.KindInterrupt, "%.80s did not run, and is safe to call again: %v", tool, err)
	}
	return sdk.ErrorResult(sdk.KindProviderFailure, "frockhost could not serve the call, and it did not run: %v", err)
}
