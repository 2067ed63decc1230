package mcpclient

import (
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

// Most servers ask for their roots as soon as the handshake is over, but a client can be asked only during one of its
// calls. So such a server is first told its grants. At the client's next call the adapter asks the client, keeps the
// answer, and tells the server that its roots have changed.

// earlyRoots is the state of that exchange. It is safe for concurrent use.
type earlyRoots struct {
	// asked reports that the server has asked outside a call, and that the client has not been asked since.
	asked atomic.Bool
	// answer is the client's answer, cut down to the grants.
	answer atomic.Pointer[jsontext.Value]
	// settling reports that the server is being told of the answer.
	settling atomic.Bool
}

// knownRoots returns the answer to a server's request for roots, or nil if the request is for the client. The request
// belongs to the call c. If c is nil, unowned says why.
func (a *adapter) knownRoots(c *call, unowned error) jsontext.Value {
	answer := a.roots.answer.Load()
	switch {
	case answer != nil && (c == nil || a.roots.settling.Load()):
		return *answer
	case c != nil, errors.Is(unowned, errAmbiguous) && a.config.Grants.Roots:
		return nil
	}
	a.roots.asked.Store(true)
	return a.grantedRoots()
}

// settleRoots gives a server that asked too early the roots of its client. It does nothing if clients share the
// server, which would then take one client's roots for those of all.
func (a *adapter) settleRoots(c *call) {
	if a.config.Audience.Client() == nil || !a.config.asksForRoots(c.client.GetCapabilities()) || !a.roots.asked.Swap(false) {
		return
	}
	const key = "roots"
	answers, err := a.ask(c.ctx, c, []*wire.ClientMessage{{Key: key, Method: methodRoots}})
	if err != nil {
		return // The server keeps its grants as its roots.
	}
	a.roots.answer.Store(new(answers.get(key)))
	a.roots.settling.Store(true)
	defer a.roots.settling.Store(false)
	ctx, cancel := lifetime.WithTimeout(c.ctx, probeTimeout, errNoAnswer)
	defer cancel()
	if a.rpc.notify(ctx, "notifications/roots/list_changed") == nil {
		a.catchUp(ctx) // The server has now asked again, if it is going to, and has been sent the answer.
		a.catchUp(ctx) // It has now read that answer too.
	}
}

// grantedRoots returns the server's granted folders, as the result of roots/list.
func (a *adapter) grantedRoots() jsontext.Value {
	var roots []jsontext.Value
	for _, dir := range a.config.Roots {
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
		roots = append(roots, object{{"uri", quote(uri.String())}, {"name", quote(filepath.Base(dir))}}.encode())
	}
	return object{{"roots", encodeArray(roots)}}.encode()
}

// rootsWithinGrants drops from a client's result of roots/list the folders that the server is not granted. A server
// with no workspace grant, such as a remote one, can only take roots as names, and gets them all.
func (a *adapter) rootsWithinGrants(result jsontext.Value) jsontext.Value {
	roots := slices.DeleteFunc(elementsOf(objectOf(result).get("roots")), func(root jsontext.Value) bool {
		return len(a.config.Roots) > 0 && !hostfs.Within(pathOf(stringOf(objectOf(root).get("uri"))), a.config.Roots...)
	})
	return object{{"roots", encodeArray(roots)}}.encode()
}

// pathOf returns the real path that a file URI names on this machine, or "".
func pathOf(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" && u.Host != "localhost" || u.Path == "" {
		return ""
	}
	path := filepath.FromSlash(u.Path)
	if filepath.VolumeName(path[1:]) != "" { // On Windows, the URI of C:\a has the path /C:/a.
		path = path[1:]
	}
	return hostfs.RealPath(path)
}
