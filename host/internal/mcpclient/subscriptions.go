package mcpclient

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// A server has at most maxSubscriptions resources subscribed to, whose URIs have at most maxURI bytes.
	maxSubscriptions, maxURI = 256, 8 << 10
	// maxRelisten is the longest wait before a stateless subscription that has ended is made again.
	maxRelisten = 30 * time.Second

	// theList takes the place of a URI to mean the list of resources.
	theList = ""
)

// subscriptions holds the resources that clients have subscribed to. The server has one subscription for each URI,
// however many clients share it, and the client binding knows who they are. It is safe for concurrent use.
type subscriptions struct {
	// changing is a mutex that is held while a subscription is made or ended at the server.
	changing *semaphore.Weighted
	// changed wakes [adapter.passUpdates].
	changed chan struct{}
	// listChanged reports that the list of resources has changed, and that the clients have yet to be told.
	listChanged atomic.Bool

	mu    sync.Mutex
	byURI map[string]*subscription
	// listeners counts the goroutines that keep a subscriptions/listen open. None is added once over is set.
	listeners sync.WaitGroup
	over      bool
}

type subscription struct {
	clients map[string]bool // By id.
	// updated reports that the resource has changed, and that the clients have yet to be told.
	updated bool
	// stop ends a subscription of the stateless revision. It is nil in the others.
	stop context.CancelFunc
}

func newSubscriptions() subscriptions {
	return subscriptions{changing: semaphore.NewWeighted(1), changed: make(chan struct{}, 1), byURI: map[string]*subscription{}}
}

// Subscribed reports whether any client is waiting to hear that a resource has changed.
func (a *adapter) Subscribed() bool {
	a.subscriptions.mu.Lock()
	defer a.subscriptions.mu.Unlock()
	return len(a.subscriptions.byURI) > 0
}

// follow tells the client binding whether the call's client wants to hear of changes to a resource.
func (a *adapter) follow(c *call, uri string, wanted bool) error {
	m := &wire.ClientMessage{Key: uri, Method: "resources/unsubscribe"}
	if wanted {
		m.Method = "resources/subscribe"
	}
	return a.host.Call(c.ctx, wire.MethodClientSubscribe, m, &wire.Empty{})
}

// subscribe has the call's client told whenever a resource changes.
func (a *adapter) subscribe(c *call, uri string) error {
	s := &a.subscriptions
	if err := s.changing.Acquire(c.ctx, 1); err != nil {
		return notMadeError{err}
	}
	defer s.changing.Release(1)
	sub, isNew := s.entry(uri)
	if sub == nil {
		return notMadef("a server may have %d subscriptions, to URIs of at most %d bytes", maxSubscriptions, maxURI)
	}
	err := a.follow(c, uri, true)
	switch {
	case err != nil:
		err = notMadeError{err}
	case !isNew:
	case a.agreed.Load().stateless():
		wanted := object{{"resourceSubscriptions", encodeArray([]jsontext.Value{quote(uri)})}}
		sub.stop, err = a.listen(c.ctx, wanted, func() { s.updated(uri) })
	default:
		_, err = a.request(c.ctx, request{method: "resources/subscribe", params: object{{"uri", quote(uri)}}, call: c})
	}
	if err == nil {
		sub.clients[c.client.GetId()] = true
	} else if isNew {
		s.remove(uri)
		// The binding forgets the client when the server ends, if it cannot be told now.
		_ = a.follow(c, uri, false)
	}
	return err
}

func (a *adapter) unsubscribe(c *call, uri string) error {
	s := &a.subscriptions
	if err := s.changing.Acquire(c.ctx, 1); err != nil {
		return notMadeError{err}
	}
	defer s.changing.Release(1)
	if err := a.follow(c, uri, false); err != nil {
		return notMadeError{err}
	}
	s.mu.Lock()
	sub := s.byURI[uri]
	s.mu.Unlock()
	if sub == nil {
		return nil
	}
	delete(sub.clients, c.client.GetId())
	if len(sub.clients) > 0 {
		return nil
	}
	s.remove(uri)
	if sub.stop != nil {
		return nil
	}
	_, err := a.request(c.ctx, request{method: "resources/unsubscribe", params: object{{"uri", quote(uri)}}, call: c})
	return err
}

// entry returns the subscription to uri, which it adds if need be. It returns nil if there is no room.
func (s *subscriptions) entry(uri string) (sub *subscription, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byURI[uri] == nil && len(s.byURI) < maxSubscriptions && len(uri) <= maxURI {
		s.byURI[uri], isNew = &subscription{clients: map[string]bool{}}, true
	}
	return s.byURI[uri], isNew
}

func (s *subscriptions) remove(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.byURI[uri].stop; stop != nil {
		stop()
	}
	delete(s.byURI, uri)
}

func (s *subscriptions) uris() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.byURI))
}

// resubscribe repeats the subscriptions of a session that the server has forgotten. Each resource may have changed
// meanwhile, so its clients are told that it has.
func (a *adapter) resubscribe(ctx context.Context) {
	for _, uri := range a.subscriptions.uris() {
		// If the server now refuses, the client finds out when it reads the resource.
		_, _ = a.request(ctx, request{method: "resources/subscribe", params: object{{"uri", quote(uri)}}})
		a.subscriptions.updated(uri)
	}
}

// updated notes that the resource at uri has changed, and with it any resource that it is part of.
func (s *subscriptions) updated(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for whole, sub := range s.byURI {
		if rest, ok := strings.CutPrefix(uri, whole); ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(whole, "/")) {
			sub.updated = true
			signal(s.changed)
		}
	}
}

// passUpdates tells the subscribers of each resource that has changed. They are told the URI that they subscribed
// to, and nothing that the server wrote, since there is no call whose hooks could see it.
func (a *adapter) passUpdates(ctx context.Context) {
	s := &a.subscriptions
	var due []string
	if s.listChanged.Swap(false) {
		due = append(due, theList)
	}
	s.mu.Lock()
	for uri, sub := range s.byURI {
		if sub.updated {
			due, sub.updated = append(due, uri), false
		}
	}
	s.mu.Unlock()
	for _, uri := range due {
		// The host refuses only when the package is being stopped.
		_ = a.host.Call(ctx, wire.MethodClientUpdated, &wire.ClientMessage{Key: uri}, &wire.Empty{})
	}
}

// listenForChanges asks a stateless server to announce changes to its lists, if it says that it can.
func (a *adapter) listenForChanges(ctx context.Context) {
	agreed, yes := a.agreed.Load(), jsontext.Value("true")
	var wanted object
	for _, list := range []string{"tools", "prompts", "resources"} {
		wanted = wanted.with(list+"ListChanged", ifTrue(agreed.can(list, "listChanged"), yes))
	}
	if len(wanted) > 0 && a.config.Bindings != nil {
		// A server that refuses is like one that announces nothing: callers still see only what was pinned.
		_, _ = a.listen(ctx, wanted, a.announce)
	}
}

// listen keeps a subscriptions/listen request open until stop is called or the server ends. It returns when the server
// has acknowledged or refused the request, or has been silent for too long. If the request ends later, it is made
// again, and missed is called, since notifications may have been lost in between.
func (a *adapter) listen(ctx context.Context, wanted object, missed func()) (stop context.CancelFunc, _ error) {
	life, stop := context.WithCancel(a.life)
	r := request{method: "subscriptions/listen", params: object{{"notifications", wanted.encode()}}, acknowledged: make(chan struct{}, 1)}
	ended, begun := make(chan error, 1), make(chan struct{})
	a.subscriptions.start(func() {
		for wait := paceEvery; ; wait = min(2*wait, maxRelisten) {
			_, err := a.request(life, r)
			select {
			case ended <- err:
			default:
			}
			if !sleep(life, wait) {
				return
			}
		}
	})
	a.subscriptions.start(func() {
		for first := true; ; first = false {
			select {
			case <-r.acknowledged:
			case <-life.Done():
				return
			}
			if first {
				close(begun)
			} else {
				missed()
			}
		}
	})
	probe, cancel := lifetime.WithTimeout(ctx, probeTimeout, errNoAnswer)
	defer cancel()
	var err error
	select {
	case <-begun:
	case err = <-ended:
	case <-probe.Done():
		err = context.Cause(probe)
	}
	if err != nil && !errors.Is(err, errNoAnswer) {
		stop()
		return nil, err
	}
	return stop, nil
}

func (s *subscriptions) start(listener func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.listeners.Go(listener)
	}
}

// wait returns when every listener has ended. The server must have ended already.
func (s *subscriptions) wait() {
	s.mu.Lock()
	s.over = true
	s.mu.Unlock()
	s.listeners.Wait()
}
