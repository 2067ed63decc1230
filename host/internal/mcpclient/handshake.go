package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/version"
)

const (
	methodInitialize = "initialize"
	methodDiscover   = "server/discover"

	// metaPrefix begins the members of _meta that MCP itself defines.
	metaPrefix = "io.modelcontextprotocol/"

	// probeTimeout bounds the wait for an answer that a working server may never send.
	probeTimeout = 3 * time.Second
)

var errNoAnswer = fmt.Errorf("no answer within %v", probeTimeout)

// An agreement is the outcome of a handshake. It is never modified.
type agreement struct {
	revision     string
	capabilities object // The server's capabilities.
	instructions string
}

func (g *agreement) stateless() bool { return g.revision >= statelessRevision }

// has reports whether the server has declared a capability.
func (g *agreement) has(capability string) bool { return g.capabilities.get(capability) != nil }

// can reports whether the server has declared a feature of a capability, such as "subscribe" of "resources".
func (g *agreement) can(capability, feature string) bool {
	return objectOf(g.capabilities.get(capability)).get(feature).Kind() == 't'
}

// initialize agrees with the server on a revision, which is that of the offer if the server speaks it.
func (a *adapter) initialize(ctx context.Context) error {
	agreed, err := a.negotiate(ctx)
	if err != nil {
		return err
	}
	a.agreed.Store(agreed)
	if agreed.stateless() {
		a.listenForChanges(ctx)
		return nil
	}
	if err := a.rpc.notify(ctx, "notifications/initialized"); err != nil {
		return err
	}
	if agreed.has("logging") && a.config.pinned().Logging && a.config.Bindings != nil {
		// Each client chooses its own level, so the server is asked for all. A refusal costs only log messages.
		probe, cancel := lifetime.WithTimeout(ctx, probeTimeout, errNoAnswer)
		defer cancel()
		_, _ = a.request(probe, request{method: "logging/setLevel", params: object{{"level", quote("debug")}}})
	}
	return nil
}

// negotiate tries the two ways of opening a connection, beginning with that of the offer's revision.
func (a *adapter) negotiate(ctx context.Context) (*agreement, error) {
	if a.offer.revision == statelessRevision {
		probe, cancel := lifetime.WithTimeout(ctx, probeTimeout, errNoAnswer)
		defer cancel()
		agreed, err := a.discover(probe)
		if offersStateless(err) { // MCP has a client try again with a revision that the refusal lists.
			agreed, err = a.discover(probe)
		}
		if err == nil || isUnreached(err) {
			return agreed, err
		}
	}
	agreed, err := a.shakeHands(ctx)
	if !isRefusal(err) {
		return agreed, err
	}
	// A server that refuses the handshake may speak only the stateless revision. Or it was slow to start, and has
	// answered the probe after all.
	probe, cancel := lifetime.WithTimeout(ctx, probeTimeout, errNoAnswer)
	defer cancel()
	if agreed, undiscovered := a.discover(probe); undiscovered == nil || isUnreached(undiscovered) {
		return agreed, undiscovered
	}
	return nil, err
}

// offersStateless reports whether err refuses a revision, and lists the stateless one among those that the server speaks.
func offersStateless(err error) bool {
	const codeUnsupportedRevision = -32022
	refusal, ok := errors.AsType[*rpcError](err)
	return ok && refusal.Code == codeUnsupportedRevision && listsStateless(objectOf(refusal.Data).get("supported"))
}

func listsStateless(revisions jsontext.Value) bool {
	return slices.ContainsFunc(elementsOf(revisions), func(v jsontext.Value) bool { return stringOf(v) == statelessRevision })
}

// isUnreached reports whether a request failed for a reason that no other revision would mend, such as a remote
// server's being down or needing a login.
func isUnreached(err error) bool { return egress.IsUnsent(err) }

// isRefusal reports whether a server has said that it does not take a request. Over HTTP, a status may say so.
func isRefusal(err error) bool {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status == http.StatusBadRequest || e.Status == http.StatusNotFound
	}
	_, ok := errors.AsType[*rpcError](err)
	return ok
}

func (a *adapter) discover(ctx context.Context) (*agreement, error) {
	a.rpc.speak(statelessRevision)
	raw, err := a.rpc.do(ctx, request{method: methodDiscover, meta: statelessMeta(a.offer.capabilities)})
	if err != nil {
		return nil, err
	}
	res := objectOf(raw)
	if !listsStateless(res.get("supportedVersions")) {
		return nil, fmt.Errorf("it does not speak %s", statelessRevision)
	}
	return agreementOf(statelessRevision, res), nil
}

func (a *adapter) shakeHands(ctx context.Context) (*agreement, error) {
	a.rpc.speak("")
	raw, err := a.rpc.do(ctx, request{method: methodInitialize, params: object{
		{"protocolVersion", quote(min(a.offer.revision, defaultRevision))},
		{"capabilities", a.offer.capabilities},
		{"clientInfo", clientInfo()},
	}})
	if err != nil {
		return nil, err
	}
	res := objectOf(raw)
	revision := stringOf(res.get("protocolVersion"))
	if !slices.Contains(revisions, revision) {
		return nil, fmt.Errorf("it speaks version %.32q, and frockhost speaks %v", revision, revisions)
	}
	a.rpc.speak(revision)
	return agreementOf(revision, res), nil
}

func agreementOf(revision string, res object) *agreement {
	return &agreement{revision, objectOf(res.get("capabilities")), stringOf(res.get("instructions"))}
}

func clientInfo() jsontext.Value {
	return object{{"name", quote("frockhost")}, {"version", quote(version.Host)}}.encode()
}

// statelessMeta returns what each request of the stateless revision says in place of a handshake.
func statelessMeta(capabilities jsontext.Value) object {
	return object{
		{metaPrefix + "protocolVersion", quote(statelessRevision)},
		{metaPrefix + "clientInfo", clientInfo()},
		{metaPrefix + "clientCapabilities", capabilities},
	}
}

// request sends r in the agreed revision, and returns its result.
func (a *adapter) request(ctx context.Context, r request) (jsontext.Value, error) {
	switch {
	case !a.agreed.Load().stateless():
	case r.call == nil:
		r.meta = statelessMeta(a.offer.capabilities)
	default:
		r.meta = statelessMeta(a.config.capabilitiesOf(r.call.client.GetCapabilities())).
			with(metaPrefix+"logLevel", ifTrue(a.config.pinned().Logging, quote("debug")))
	}
	return a.rpc.do(ctx, r)
}

// catchUp returns once the server has dealt with every earlier message, or ctx has ended. An error from the server
// proves that as well as an answer does.
func (a *adapter) catchUp(ctx context.Context) {
	method := "ping"
	if a.agreed.Load().stateless() {
		method = methodDiscover // The stateless revision has no ping.
	}
	if _, err := a.request(ctx, request{method: method}); errors.Is(err, errNotReading) {
		<-ctx.Done()
	}
}

// reconnect replaces a session that the server has forgotten, unless another call has done so already. lost is the
// agreement of that session.
func (a *adapter) reconnect(ctx context.Context, lost *agreement) error {
	if err := a.listing.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer a.listing.Release(1)
	if a.agreed.Load() != lost {
		return nil
	}
	a.announced.Add(1) // The new session may have other tools.
	if err := a.initialize(ctx); err != nil {
		return err
	}
	a.resubscribe(ctx)
	return nil
}
