package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

const (
	// paceEvery is the shortest time between two reactions to one kind of announcement, so that a server which
	// announces changes without end cannot keep the host busy.
	paceEvery   = 100 * time.Millisecond
	listTimeout = 10 * time.Second
)

// An adapter serves the plugin protocol by speaking MCP to a server. What the server has to say to its client, the
// adapter says to the host's bindings, as a plugin would. Its invariants:
//
//   - After the server announces that its tools or prompts have changed, no call is sent until the new lists have
//     been compared with the manifest.
//   - A message from the server reaches a client only as part of one of that client's calls, and before that call's
//     result. The exception is the news that a resource has changed, which holds none of the server's words.
//   - Handling a message from the server never waits for the host, and what the server can leave waiting is bounded.
type adapter struct {
	config Config
	offer  offer
	rpc    *rpc
	// conn is the host's end of the connection on which the adapter answers as a plugin does, and host is the end
	// through which the adapter reaches the bindings.
	conn, host *wire.Conn
	// life is a context that ends when the server does.
	life    context.Context
	adviser adviser
	// agreed is set by the handshake.
	agreed atomic.Pointer[agreement]

	calls         calls
	questions     questions
	roots         earlyRoots
	subscriptions subscriptions

	// announced counts the changes to its tools and prompts that the server has announced.
	announced atomic.Int64
	// changed wakes [adapter.watch] after an announcement.
	changed chan struct{}
	// started is closed when the host has accepted the first list of tools.
	started chan struct{}

	// listing is a mutex whose wait a context can interrupt. It guards listed and catalog.
	listing *semaphore.Weighted
	// listed is how many changes the server had announced when catalog was fetched. If announced is now greater,
	// catalog is stale.
	listed  int64
	catalog *catalog
}

// newAdapter returns an adapter that sends through t, and gives junk whatever the server writes that is for no
// client. The caller passes the server's messages to [rpc.receive], runs [adapter.watch], calls
// [adapter.initialize], and closes the adapter's conn when life ends.
func newAdapter(life context.Context, config Config, t transport, junk func([]byte)) *adapter {
	a := &adapter{
		config: config, offer: config.offerFor(config.Audience.Client()), life: life, adviser: noAdviser{},
		calls: newCalls(), subscriptions: newSubscriptions(),
		changed: make(chan struct{}, 1), started: make(chan struct{}), listing: semaphore.NewWeighted(1),
	}
	a.rpc = newRPC(t, a, junk)
	a.conn, a.host = wire.Pipe(config.Bindings, a.handle)
	return a
}

// Suits reports whether the server was offered just what it would have been offered for client.
func (a *adapter) Suits(client *caller.Client) bool { return a.offer.equal(a.config.offerFor(client)) }

// handle answers a request of the plugin protocol. The host sends describe once, then start once, and then tool
// calls.
func (a *adapter) handle(ctx context.Context, req *wire.Request) (proto.Message, error) {
	switch req.Method {
	case wire.MethodDescribe:
		return a.describe(ctx)
	case wire.MethodStart:
		close(a.started)
		return &wire.Empty{}, nil
	case wire.MethodTool:
		var asked wire.ToolCall
		if err := req.Decode(&asked); err != nil {
			return nil, err
		}
		c := a.calls.begin(context.WithValue(ctx, callIDKey{}, asked.GetId()), asked.GetClient())
		res, err := a.serve(c, &asked)
		a.calls.end(c)
		if ctx.Err() != nil {
			// MCP has no answer to a cancellation, so after a cancelled call the adapter waits for the answer to
			// another request. A server that does not send that is stuck, and the host replaces it like any plugin
			// that leaves a cancelled call open.
			a.catchUp(a.life)
		}
		return res, err
	}
	return nil, req.Unknown()
}

func (a *adapter) describe(ctx context.Context) (*wire.Description, error) {
	if !a.agreed.Load().stateless() {
		a.catchUp(ctx) // Some servers add tools when they hear that the handshake is over.
	}
	c, err := a.current(ctx)
	if err != nil {
		return nil, err
	}
	return &wire.Description{Report: c.report}, nil
}

// current returns the server's tools and prompts. If it has to fetch them again, it has the new tools reviewed
// before anyone can use them. The first list is not reviewed here, since the host checks the report that holds it.
func (a *adapter) current(ctx context.Context) (*catalog, error) {
	if err := a.listing.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer a.listing.Release(1)
	if announced := a.announced.Load(); a.catalog == nil || announced != a.listed {
		c, err := a.fetchCatalog(ctx)
		if err != nil {
			return nil, err
		}
		if a.catalog != nil && !bytes.Equal(c.report, a.catalog.report) {
			report, err := manifest.ParseServerReport(c.report)
			if err != nil {
				return nil, err
			}
			a.config.Reviewer.Relisted(report.Tools)
		}
		a.catalog, a.listed = c, announced
	}
	return a.catalog, nil
}

// announce notes that the server's tools or prompts may have changed.
func (a *adapter) announce() {
	a.announced.Add(1)
	signal(a.changed)
}

// watch does the adapter's work between calls, until the server ends. It fetches the catalog after each announced
// change, so that a changed tool is withdrawn before anyone tries to call it, and it passes on updates to resources.
func (a *adapter) watch() {
	var tasks sync.WaitGroup
	tasks.Go(func() { a.onEach(a.subscriptions.changed, a.passUpdates) })
	// If the catalog cannot be fetched now, the next call tries again and reports the error.
	a.onEach(a.changed, func(ctx context.Context) { _, _ = a.current(ctx) })
	tasks.Wait()
	a.subscriptions.wait()
}

// onEach runs react after each event, from the server's start to its end.
func (a *adapter) onEach(events <-chan struct{}, react func(context.Context)) {
	until := func(event <-chan struct{}) bool {
		select {
		case <-event:
			return true
		case <-a.life.Done():
			return false
		}
	}
	for until(a.started) && until(events) {
		ctx, cancel := context.WithTimeout(a.life, listTimeout)
		react(ctx)
		cancel()
		sleep(a.life, paceEvery)
	}
}

// signal wakes whoever waits on a channel with room for one value.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A notMadeError says why a call was not sent to the server.
type notMadeError struct{ error }

func (e notMadeError) Unwrap() []error { return []error{e.error, errNotSent} }

func notMadef(format string, args ...any) error { return notMadeError{fmt.Errorf(format, args...)} }

// serve makes a call. If it returns an error and not a result, the call may have had effects.
func (a *adapter) serve(c *call, asked *wire.ToolCall) (*wire.ToolResult, error) {
	agreed, began := a.agreed.Load(), a.adviser.Observe("")
	res, err := a.attempt(c, asked)
	if errors.Is(err, errSessionLost) {
		err = a.reconnect(c.ctx, agreed)
		if err != nil {
			err = notMadef("the server ended its session, and did not begin another: %v", err)
		} else {
			res, err = a.attempt(c, asked)
		}
	}
	refusal, refused := errors.AsType[*rpcError](err)
	_, waiting := errors.AsType[unfinishedError](err)
	switch {
	case waiting:
		return errorResult("%v", err), nil
	case errors.Is(err, errNotSent):
		return errorResult("the call was not made: %v", err), nil
	case refused:
		res = a.refusalResult(refusal)
	case err != nil:
		a.advise(c, asked, nil, began)
		return nil, err
	}
	a.advise(c, asked, res, began)
	if proto.Size(res) > wire.MaxMessage {
		res.Mcp = nil // The content and the attachments say nearly all of it again, and may fit alone.
	}
	return res, nil
}

func (a *adapter) attempt(c *call, asked *wire.ToolCall) (*wire.ToolResult, error) {
	listed, err := a.current(c.ctx)
	if err != nil {
		return nil, notMadef("the server may have changed its tools, and did not list them: %w", err)
	}
	a.settleRoots(c)
	switch asked.GetName() {
	case wire.ToolResource:
		return a.resource(c, objectOf(asked.GetArguments()))
	case wire.ToolPrompt:
		return a.prompt(c, listed, objectOf(asked.GetArguments()))
	}
	if reason := a.config.Reviewer.Withdrawn(asked.GetName()); reason != "" {
		return nil, notMadef("%s", reason)
	}
	tool := listed.tools[asked.GetName()]
	if tool == nil || !tool.usable() {
		return nil, notMadef("the server does not list the tool here; it may offer it only to clients with other capabilities")
	}
	params := object{{"name", quote(tool.Name)}}.with("arguments", asked.GetArguments())
	raw, err := a.converse(request{method: "tools/call", params: params, tool: tool.descriptor, call: c})
	if err != nil {
		return nil, err
	}
	return toolResult(raw)
}
