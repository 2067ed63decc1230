package mcpserver

import (
	"context"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// statelessVersion is the first revision of MCP that has no sessions. Each of its requests says which revision it is
// in and what its client can do.
const statelessVersion = "2026-07-28"

// sessionVersions are the revisions that begin with an initialize request, newest first.
var sessionVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

var protocolVersions = append([]string{statelessVersion}, sessionVersions...)

func (s *server) initialize(ctx context.Context, req *mcp.ServerRequest[*mcp.InitializeParams], next mcp.MethodHandler) (mcp.Result, error) {
	// The MCP SDK reports the version that the client offered as the session's, and not the one agreed. So an
	// unsupported offer is replaced before the SDK sees it.
	if !slices.Contains(sessionVersions, req.Params.ProtocolVersion) {
		req.Params.ProtocolVersion = sessionVersions[0]
	}
	if req.Session.InitializeParams() == nil {
		if err := s.admit(req.Session); err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		// The MCP SDK sends no log message until a level is set, and few clients set one, so the server sets
		// it for them.
		//nolint:staticcheck // MCP deprecates logging only in the revisions that have no sessions.
		level := &mcp.ServerRequest[*mcp.SetLoggingLevelParams]{Session: req.Session, Params: &mcp.SetLoggingLevelParams{Level: "info"}}
		if _, err := next(ctx, "logging/setLevel", level); err != nil {
			return nil, err
		}
	}
	res, err := next(ctx, "initialize", req)
	if res, ok := res.(*mcp.InitializeResult); ok && err == nil {
		res.Capabilities, res.Instructions = s.greeting()
	}
	return res, err
}

// discover answers server/discover. Unlike the MCP SDK's own answer, it leaves the client free to send initialize next.
func (s *server) discover() *mcp.DiscoverResult {
	res := &mcp.DiscoverResult{SupportedVersions: protocolVersions, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	res.Capabilities, res.Instructions = s.greeting()
	return res
}

// greeting returns what a client is told first: what the server can do, and the instructions for the client's model.
func (s *server) greeting() (_ *mcp.ServerCapabilities, instructions string) {
	listed := s.refresh()
	has := allCapabilities()
	// Capabilities are told only once, and a server that is left out now may come back with prompts or resources.
	whole := s.host.Problem() == ""
	if whole && len(listed.prompts) == 0 {
		has.Prompts = nil
	}
	if whole && len(listed.libraries) == 0 {
		has.Resources = nil
	}
	var parts []string
	if !whole {
		// A client puts the instructions in its model's system prompt. They therefore say only that the host has
		// a problem, and leave out its description, which may quote an untrusted package.
		parts = append(parts, "frockhost is not serving what its composition and lock say, so tools may be missing or out of date. "+
			`Tell the user, who can run "frockhost verify" to see why.`)
	}
	alone := len(s.host.Packages()) == 1
	for _, server := range listed.servers {
		if server.Completions {
			has.Completions = &mcp.CompletionCapabilities{}
		}
		switch {
		case server.Instructions == "":
		case server.Prefix != "":
			parts = append(parts, "From the server "+server.Package+", whose tools have the prefix "+server.Prefix+" here:\n"+server.Instructions)
		case alone:
			parts = append(parts, server.Instructions)
		default:
			parts = append(parts, "From the server "+server.Package+":\n"+server.Instructions)
		}
	}
	return has, strings.Join(parts, "\n\n")
}

// allCapabilities returns the capabilities by which the MCP SDK decides which notifications it may send.
func allCapabilities() *mcp.ServerCapabilities {
	return &mcp.ServerCapabilities{
		Logging:   &mcp.LoggingCapabilities{}, //nolint:staticcheck // MCP deprecates logging, but clients still use it.
		Tools:     &mcp.ToolCapabilities{ListChanged: true},
		Prompts:   &mcp.PromptCapabilities{ListChanged: true},
		Resources: &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
	}
}
