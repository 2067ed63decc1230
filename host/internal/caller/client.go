package caller

import (
	"context"
	"encoding/json"
)

// A Client is the program or person at the far end of a run, such as one MCP client. It is never modified.
type Client struct {
	// ID tells clients apart. By default, a wrapped server has a process for each ID.
	ID string
	// Protocol is the revision of MCP that the client speaks, and Capabilities is what it has declared, in MCP's
	// form. A wrapped server is spoken to in the same revision where it can be.
	Protocol     string
	Capabilities json.RawMessage
	Peer         Peer
}

// A Peer passes messages from packages to a client. Its methods are called concurrently. During a call, their
// context descends from the one that the call was made with.
type Peer interface {
	// Tell delivers progress, a log message or the news that a resource has changed.
	Tell(context.Context, Message)
	// Ask puts one or more requests for elicitation, sampling or roots to the client, and returns the result of each.
	Ask(context.Context, []Message) ([]json.RawMessage, error)
}

// A Message is an MCP notification or request that a package sends to a client.
type Message struct {
	// Package is the id of the sender.
	Package string
	// Key tells apart the requests that are asked together.
	Key string
	// Method is MCP's name for the message, such as "notifications/progress".
	Method string
	// Params is a JSON object. That of progress has no token, since only the client knows its token.
	Params json.RawMessage
}
