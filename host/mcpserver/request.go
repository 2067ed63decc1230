package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A request is what the server needs to know of one MCP request, in whichever revision of the protocol it came.
type request struct {
	// ctx is the MCP SDK's context for the request. A message that is sent with it travels on the request's HTTP
	// stream, and it ends once the response has been written.
	ctx          context.Context
	id           jsonrpc.ID
	peer         *mcp.ServerSession
	method       string
	protocol     string
	capabilities *mcp.ClientCapabilities
	clientName   string // clientName is what the client calls itself, which nothing vouches for.
	meta         mcp.Meta
	// stateless says that the request is of revision 2026-07-28 or later, and so belongs to no MCP session.
	stateless bool
	// wants says which notifications a subscriptions/listen request is for.
	wants mcp.NotificationSubscriptions

	// The fields below are set only for tools/call, prompts/get and resources/read. On a stateless connection,
	// those are the only requests that can be answered with a question, and sent again with the answer.
	repeatable bool
	name       string          // name is a tool's name, a prompt's name or a resource's URI.
	arguments  json.RawMessage // arguments may be a [label].
	state      string
	answers    mcp.InputResponseMap
}

// versioned is implemented by every kind of request that the MCP SDK gives to a server.
type versioned interface {
	ProtocolVersion() string
	ClientCapabilities() *mcp.ClientCapabilities
	ClientInfo() *mcp.Implementation
}

func newRequest(ctx context.Context, method string, req mcp.Request) *request {
	client := req.(versioned)
	r := &request{
		ctx: ctx, id: req.GetID(), peer: req.GetSession().(*mcp.ServerSession), method: method,
		protocol: client.ProtocolVersion(), capabilities: client.ClientCapabilities(),
	}
	r.stateless = r.protocol >= statelessVersion
	if r.capabilities == nil {
		r.capabilities = &mcp.ClientCapabilities{}
	}
	if info := client.ClientInfo(); info != nil {
		r.clientName = info.Name
	}
	if mcp.HasParams(req) {
		r.meta = req.GetParams().GetMeta()
	}
	switch p := req.GetParams().(type) {
	case *mcp.CallToolParamsRaw:
		r.repeatable, r.name, r.arguments, r.state, r.answers = true, p.Name, p.Arguments, p.RequestState, p.InputResponses
	case *mcp.GetPromptParams:
		r.repeatable, r.name, r.arguments, r.state, r.answers = true, p.Name, encode(p.Arguments), p.RequestState, p.InputResponses
	case *mcp.SubscriptionsListenParams:
		r.wants = *cmp.Or(p.Notifications, &r.wants)
	case *mcp.ReadResourceParams:
		r.repeatable, r.name, r.state, r.answers = true, p.URI, p.RequestState, p.InputResponses
	}
	if string(r.arguments) == "null" {
		r.arguments = nil
	}
	return r
}

// declared returns the client's capabilities in MCP's form. The MCP SDK's own encoding would add the capability
// roots to those of every client.
func (r *request) declared() json.RawMessage {
	return encode(struct {
		*mcp.ClientCapabilities
		Roots *mcp.RootCapabilities `json:"roots,omitempty"` //nolint:staticcheck // Servers still ask for roots.
	}{r.capabilities, r.capabilities.RootsV2}) //nolint:staticcheck // Servers still ask for roots.
}

func invalidParams(format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}

// checkCursor refuses a request for a later page of a list, since the server sends every list in one page.
func checkCursor(req mcp.Request) error {
	var page struct{ Cursor string }
	if json.Unmarshal(encode(req.GetParams()), &page) == nil && page.Cursor != "" {
		return invalidParams("this server gave out no such cursor: ask for the list without one")
	}
	return nil
}
