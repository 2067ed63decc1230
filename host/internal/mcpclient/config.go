package mcpclient

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// A Config says what one connection to a server is for, and what it is checked against.
type Config struct {
	// Manifest is what the server is pinned to. It also supplies what MCP cannot say: each tool's admission rules,
	// and the package's id and version, which seldom match those that the server reports. If it has no MCP, nothing
	// but tools is asked of the server, and nothing is offered to it.
	Manifest *manifest.Manifest
	Reviewer Reviewer
	Audience Audience
	Grants   composition.Grants
	// Roots holds the paths at which the server finds its granted folders.
	Roots []string
	// Bindings serves the adapter's requests to the host. It is nil for a server that is only being examined.
	Bindings wire.Handler

	// preferred, if set, is tried first in place of defaultRevision.
	preferred string
}

// A Reviewer checks that a server still offers the tools that its locked manifest declares. Its methods are called
// concurrently.
type Reviewer interface {
	// Relisted is given the server's tools each time that the server has announced a change to them.
	Relisted([]manifest.Tool)
	// Withdrawn returns why a tool may no longer be called, or "" if it may.
	Withdrawn(tool string) string
}

// An Audience says whom a connection serves.
type Audience interface {
	// Client returns the one client that the connection serves, or nil if it serves several or none.
	Client() *caller.Client
}

// The revisions of MCP are dates, so they compare as strings.
const (
	// statelessRevision has no handshake. Each request names the revision and the client's capabilities, and a server
	// that needs something from its client says so in a result.
	statelessRevision = "2026-07-28"
	// defaultRevision is the last one with a handshake. It is tried first when no client has a preference, since a
	// server that predates server/discover may never answer that request.
	defaultRevision = "2025-11-25"
)

// revisions lists the revisions of MCP that the adapter speaks, newest first.
var revisions = []string{statelessRevision, defaultRevision, "2025-06-18", "2025-03-26", "2024-11-05"}

// An offer is the revision and the capabilities that the adapter proposes to a server.
type offer struct {
	revision     string
	capabilities jsontext.Value
}

func (o offer) equal(other offer) bool {
	return o.revision == other.revision && bytes.Equal(o.capabilities, other.capabilities)
}

// offerFor returns what to propose to a server on behalf of client, which may be nil.
//
// Some servers list a tool only to a client that has the capability which the tool needs. A connection with no
// client of its own, such as the one that is compared with the manifest, therefore declares all that the manifest has
// permissions for, and roots if it is granted folders. The bindings still refuse each request that is not granted.
func (c *Config) offerFor(client *caller.Client) offer {
	revision := cmp.Or(c.preferred, defaultRevision)
	if client != nil {
		o := offer{revision, c.capabilitiesOf(jsontext.Value(client.Capabilities))}
		if slices.Contains(revisions, client.Protocol) {
			o.revision = client.Protocol
		}
		return o
	}
	asks := func(p manifest.Permission) bool { return slices.Contains(c.Manifest.Permissions, p) }
	return offer{revision, c.declare(
		ifTrue(asks(manifest.PermElicitation), jsontext.Value(`{"form":{},"url":{}}`)),
		ifTrue(asks(manifest.PermSampling), jsontext.Value(`{"tools":{}}`)),
		c.Manifest.AsksForFolders() || len(c.Roots) > 0,
	)}
}

// capabilitiesOf cuts a client's capabilities down to the grants. Sampling loses "context", with which a server would
// have the model read what other servers have said. Extensions are left out, since the host carries none.
func (c *Config) capabilitiesOf(declared jsontext.Value) jsontext.Value {
	has := objectOf(declared)
	part := func(name string, granted bool, members ...string) jsontext.Value {
		var kept object
		for _, member := range members {
			kept = kept.with(member, ifTrue(objectOf(has.get(name)).get(member) != nil, object{}.encode()))
		}
		return ifTrue(granted && has.get(name) != nil, kept.encode())
	}
	return c.declare(
		part("elicitation", c.Grants.Elicitation, "form", "url"),
		part("sampling", c.Grants.Sampling, "tools"),
		len(c.Roots) > 0 || c.asksForRoots(declared),
	)
}

// asksForRoots reports whether a client with these capabilities is asked for its roots.
func (c *Config) asksForRoots(declared jsontext.Value) bool {
	return c.Grants.Roots && objectOf(declared).get("roots") != nil
}

func (c *Config) declare(elicitation, sampling jsontext.Value, roots bool) jsontext.Value {
	if c.Manifest.MCP == nil {
		return object{}.encode()
	}
	return object{}.with("elicitation", elicitation).with("sampling", sampling).
		with("roots", ifTrue(roots, jsontext.Value(`{"listChanged":true}`))).encode()
}

func ifTrue(condition bool, v jsontext.Value) jsontext.Value {
	if !condition {
		return nil
	}
	return v
}

// pinned returns what the manifest records besides tools.
func (c *Config) pinned() manifest.Server {
	if c.Manifest.MCP == nil {
		return manifest.Server{}
	}
	return *c.Manifest.MCP
}
