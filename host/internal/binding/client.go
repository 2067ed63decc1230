package binding

import (
	"context"
	"encoding/json"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// maxSubscribers bounds the pairs of a client and a resource that one of a server's processes may have.
const maxSubscribers = 4096

// Client is the binding through which a wrapped server reaches the client that is calling it. Every server may send
// log messages and announce changes to resources. Each kind of question needs the grant of its name.
var Client = Kind{
	Name: "client", Detached: []string{"updated"},
	Grant: func(env *Env) (any, bool) {
		g := env.Package.Grants
		return [...]bool{g.Elicitation, g.Sampling, g.Roots}, env.Package.Manifest.Runtime.Kind == manifest.RuntimeMCP
	},
	Open: func(env *Env) (Service, error) {
		return &clientService{env: env, subscribers: map[*wire.Conn]map[subscriber]caller.Peer{}}, nil
	},
}

type clientService struct {
	env *Env

	mu sync.Mutex
	// subscribers is kept apart by process, so that a client hears only from the process that serves it.
	subscribers map[*wire.Conn]map[subscriber]caller.Peer
}

// A subscriber is one client's interest in one resource or, if uri is empty, in the list of resources.
type subscriber struct{ client, uri string }

func (s *clientService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	if use.Op == "ask" {
		return s.ask(ctx, use)
	}
	var m wire.ClientMessage
	if err := use.Decode(&m); err != nil {
		return nil, err
	}
	switch use.Op {
	case "tell":
		use.Call.Run.Tell(ctx, s.message(&m))
	case "subscribe":
		return &wire.Empty{}, s.subscribe(use, m.GetKey(), m.GetMethod() == "resources/subscribe")
	case "updated":
		s.updated(ctx, use.Conn(), m.GetKey())
	default:
		return nil, use.Unknown()
	}
	return &wire.Empty{}, nil
}

func (s *clientService) message(m *wire.ClientMessage) caller.Message {
	return caller.Message{Package: s.env.Package.Manifest.ID, Key: m.GetKey(), Method: m.GetMethod(), Params: m.GetBody()}
}

// ask puts a server's requests to the call's client. It refuses them all unless each is granted.
func (s *clientService) ask(ctx context.Context, use *Use) (*wire.ClientMessages, error) {
	var asked wire.ClientMessages
	if err := use.Decode(&asked); err != nil {
		return nil, err
	}
	var requests []caller.Message
	for _, m := range asked.GetMessages() {
		if err := s.permit(m.GetMethod()); err != nil {
			return nil, err
		}
		if err := use.Spend(); err != nil {
			return nil, err
		}
		requests = append(requests, s.message(m))
	}
	for _, r := range requests {
		use.Record(r.Method)
	}
	if err := use.Call.Depart(ctx); err != nil {
		return nil, err
	}
	results, err := use.Call.Run.Ask(ctx, requests)
	if err != nil {
		return nil, err
	} else if len(results) != len(requests) {
		return nil, wire.Errorf(wire.CodeMalformed, "the client gave %d answers to %d requests", len(results), len(requests))
	}
	// The reply is the request with each body replaced, so an answer has the key and the method that the server gave.
	for i, m := range asked.GetMessages() {
		if !json.Valid(results[i]) {
			return nil, wire.Errorf(wire.CodeMalformed, "the client's answer to %s is not JSON", m.GetMethod())
		}
		m.Body = results[i]
	}
	return &asked, nil
}

// permit refuses a request to the client unless the package has the grant for it.
func (s *clientService) permit(method string) error {
	var needs manifest.Permission
	var granted bool
	switch g := s.env.Package.Grants; method {
	case "elicitation/create":
		needs, granted = manifest.PermElicitation, g.Elicitation
	case "sampling/createMessage":
		needs, granted = manifest.PermSampling, g.Sampling
	case "roots/list":
		needs, granted = manifest.PermRoots, g.Roots
	default:
		return Deny("a server may ask its client only for elicitation, sampling and roots")
	}
	if !granted {
		return Deny("package %s has no %s grant; to give it one, wrap it again with --allow %[2]s", s.env.Package.Manifest.ID, needs)
	}
	return nil
}

// subscribe notes that the call's client wants to hear of changes to a resource, or that it no longer does.
func (s *clientService) subscribe(use *Use, uri string, wanted bool) error {
	client, conn := use.Call.Client, use.Conn()
	if client == nil || client.Peer == nil || use.Call.Nested {
		return Unavailable("only a client can subscribe to a resource")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	peers, who := s.subscribers[conn], subscriber{client.ID, uri}
	switch {
	case !wanted:
		delete(peers, who)
		return nil
	case len(peers) >= maxSubscribers && peers[who] == nil && !dropListSubscriber(peers):
		return Deny("the server's process has %d subscriptions already", maxSubscribers)
	case peers == nil:
		peers = map[subscriber]caller.Peer{}
		s.subscribers[conn] = peers
		go s.forget(conn)
	}
	peers[who] = client.Peer
	return nil
}

// dropListSubscriber makes room in peers, and reports whether it could. Clients subscribe to the list merely by reading
// it and never unsubscribe, so those that have left would otherwise fill a shared process for good.
func dropListSubscriber(peers map[subscriber]caller.Peer) bool {
	for who := range peers {
		if who.uri == "" {
			delete(peers, who)
			return true
		}
	}
	return false
}

// forget drops the subscriptions of a process when it ends.
func (s *clientService) forget(conn *wire.Conn) {
	<-conn.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.subscribers, conn)
}

// updated tells a resource's subscribers that it has changed. No call is in flight whose hooks the message could
// pass. It needs none, since it holds only the URI that the client itself has given.
func (s *clientService) updated(ctx context.Context, conn *wire.Conn, uri string) {
	var peers []caller.Peer
	s.mu.Lock()
	for who, peer := range s.subscribers[conn] {
		if who.uri == uri {
			peers = append(peers, peer)
		}
	}
	s.mu.Unlock()
	params, _ := json.Marshal(map[string]string{"uri": uri}) // A map of strings always encodes.
	m := s.message(&wire.ClientMessage{Method: "notifications/resources/updated", Body: params})
	if uri == "" {
		m.Method, m.Params = "notifications/resources/list_changed", []byte("{}")
	}
	var told sync.WaitGroup
	for _, peer := range peers {
		told.Go(func() { peer.Tell(ctx, m) }) // A client that does not read must not hold up the others.
	}
	told.Wait()
}

func (*clientService) Close() {}
