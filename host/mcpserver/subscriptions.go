package mcpserver

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/internal/lifetime"
)

const (
	// maxSubscriptions bounds one client's subscriptions to resources, and also its subscriptions/listen requests.
	maxSubscriptions = 1024
	unsubscribeTime  = 5 * time.Second
	// renewalPeriod is shorter than the time after which the host stops a server's idle process.
	renewalPeriod = 5 * time.Minute
)

// subscriptions records what one client is to be told of. It is safe for concurrent use.
type subscriptions struct {
	// changing is held from the decision to tell a server of a change until the server has answered. Otherwise a
	// subscription could overtake the end of an earlier one to the same resource, and be ended with it.
	changing sync.Mutex

	mu        sync.Mutex
	resources map[subscription]watched
	// listeners holds the open subscriptions/listen requests, which are a stateless client's only way to be told.
	listeners map[*request]bool
}

// A subscription is a resource's URI as the client named it, and the request that listens for it. In a session there
// is no such request.
type subscription struct {
	uri      string
	listener *request
}

// watched is the resource of a subscription, and the exchange that subscribed to it.
type watched struct {
	location
	by *exchange
}

// listenerKey is the context key of the subscriptions/listen request for which the MCP SDK subscribes to a resource.
type listenerKey struct{}

// listen answers subscriptions/listen. The MCP SDK keeps the request open and filters its notifications, and it
// calls [server.subscribe] and [server.unsubscribe] for each resource that the request names.
func (x *exchange) listen(ctx context.Context, req mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	subs := &x.subscriptions
	subs.mu.Lock()
	full := len(subs.listeners) >= maxSubscriptions
	if !full {
		subs.listeners[x.request] = true
	}
	subs.mu.Unlock()
	if full {
		return nil, invalidParams("%d requests are already listening: end one and try again", maxSubscriptions)
	}
	defer func() {
		subs.mu.Lock()
		defer subs.mu.Unlock()
		delete(subs.listeners, x.request)
	}()
	return next(context.WithValue(ctx, listenerKey{}, x), x.method, req)
}

func (s *server) subscribe(ctx context.Context, req *mcp.SubscribeRequest) error {
	x := ctx.Value(listenerKey{}).(*exchange)
	return x.watch(ctx, subscription{req.Params.URI, x.request})
}

func (s *server) unsubscribe(ctx context.Context, req *mcp.UnsubscribeRequest) error {
	x := ctx.Value(listenerKey{}).(*exchange)
	// The listening request has ended by now, and so has ctx.
	ctx, cancel := lifetime.WithTimeout(s.calls, unsubscribeTime, context.DeadlineExceeded)
	defer cancel()
	x.unwatch(ctx, subscription{req.Params.URI, x.request})
	return nil
}

// watch adds a subscription. The server is asked every time, so that policy and hooks see every subscription. If the
// server has no subscriptions, there is nothing to ask, and it will simply never report a change.
func (x *exchange) watch(ctx context.Context, sub subscription) error {
	at, err := x.locate(ctx, sub.uri)
	if err != nil || !at.server.Subscribe {
		return err
	}
	subs := &x.subscriptions
	subs.changing.Lock()
	defer subs.changing.Unlock()
	subs.mu.Lock()
	_, repeated := subs.resources[sub]
	full := len(subs.resources) >= maxSubscriptions && !repeated
	if !full {
		subs.resources[sub] = watched{at, x} // An update may come even before the server's answer.
	}
	subs.mu.Unlock()
	if full {
		return invalidParams("this client already has %d subscriptions: end one and try again", maxSubscriptions)
	}
	_, err = x.lookUp(ctx, at.server.ResourceTool, query{URI: at.uri, Subscribe: new(true)})
	if err != nil {
		subs.remove(sub)
	}
	return err
}

// unwatch ends a subscription, and tells the server if the client has no other to the same resource.
func (x *exchange) unwatch(ctx context.Context, sub subscription) {
	x.subscriptions.changing.Lock()
	defer x.subscriptions.changing.Unlock()
	if at, last := x.subscriptions.remove(sub); last {
		// If this fails, the server goes on sending updates, and they are dropped.
		_, _ = x.lookUp(ctx, at.server.ResourceTool, query{URI: at.uri, Subscribe: new(false)})
	}
}

// remove forgets a subscription, and reports whether it was the last one to its resource.
func (subs *subscriptions) remove(sub subscription) (at watched, last bool) {
	subs.mu.Lock()
	defer subs.mu.Unlock()
	at, last = subs.resources[sub]
	delete(subs.resources, sub)
	for _, other := range subs.resources {
		last = last && (other.server.Package != at.server.Package || other.uri != at.uri)
	}
	return at, last
}

// renewSubscriptions makes every client's subscriptions again whenever due is raised, and at intervals, until the
// server stops. A subscription ends with its server's process, and the client is not told of that.
func (s *server) renewSubscriptions(due signal) {
	for tick := time.Tick(renewalPeriod); ; {
		select {
		case <-s.life.Done():
			return
		case <-due:
		case <-tick:
		}
		s.mu.Lock()
		conns := slices.Collect(maps.Values(s.conns))
		if s.user != nil {
			conns = append(conns, s.user)
		}
		s.mu.Unlock()
		for _, c := range conns {
			s.tasks.Go(c.renew)
		}
	}
}

// renew makes a client's subscriptions again. One that fails is kept for the next renewal.
func (c *conn) renew() {
	ctx, cancel := lifetime.Within(c.ctx, c.calls)
	defer cancel()
	c.subscriptions.changing.Lock()
	defer c.subscriptions.changing.Unlock()
	c.subscriptions.mu.Lock()
	all := slices.Collect(maps.Values(c.subscriptions.resources))
	c.subscriptions.mu.Unlock()
	for _, w := range all {
		_, _ = w.by.lookUp(ctx, w.server.ResourceTool, query{URI: w.uri, Subscribe: new(true)})
	}
}

// resourceUpdated passes on a server's news of a resource, if the client has subscribed to it or to one that
// contains it.
func (c *conn) resourceUpdated(ctx context.Context, from string, params object) {
	changed := params.text("uri")
	due := map[subscription]bool{}
	c.subscriptions.mu.Lock()
	for sub, at := range c.subscriptions.resources {
		if at.server.Package != from || !strings.HasPrefix(changed, at.uri) {
			continue
		}
		sub.uri = changed
		if at.qualified {
			sub.uri = qualify(at.server, changed)
		}
		due[sub] = true
	}
	c.subscriptions.mu.Unlock()
	for sub := range due {
		c.notify(ctx, sub.listener, methodUpdated, params.with("uri", sub.uri))
	}
}

// resourcesChanged passes on a server's news that its list of resources has changed.
func (c *conn) resourcesChanged(ctx context.Context) {
	c.known.Store(nil)
	if c.mcpSession != nil {
		c.notify(ctx, nil, methodResourcesChanged, object{})
		return
	}
	c.subscriptions.mu.Lock()
	listeners := slices.Collect(maps.Keys(c.subscriptions.listeners))
	c.subscriptions.mu.Unlock()
	for _, r := range listeners {
		if r.wants.ResourcesListChanged {
			c.notify(ctx, r, methodResourcesChanged, object{})
		}
	}
}

// notify sends a notification on the stream of a subscriptions/listen request or, if listener is nil, on the
// session's own. It gives up when sender ends. Notifications have no reply, so a failure is ignored.
func (c *conn) notify(sender context.Context, listener *request, method string, params object) {
	stream, peer := c.ctx, c.mcpSession
	if listener != nil {
		stream, peer = listener.ctx, listener.peer
		params = params.with("_meta", parseObject(params["_meta"]).with(mcp.MetaKeySubscriptionID, listener.id.Raw()))
	}
	ctx, cancel := lifetime.Within(stream, sender)
	defer cancel()
	_, _ = c.send(ctx, peer, method, params)
}
