package model

import "github.com/frockhost/frockhost/sdk"

// A ToolLimiter is a [Provider] whose API cannot be given every list of tools. Its methods make no request and need no
// key: to verify a composition, the host makes its provider with a placeholder for the key.
type ToolLimiter interface {
	Provider
	// MaxTools returns the most tools that one request may list, or zero if there is no limit. If the agent has more,
	// the host lists a few of them, and lets the model search for the others.
	MaxTools() int
	// CheckTool returns an error that says what the model is not shown of the tool, or nil if it can be given the tool.
	CheckTool(sdk.Tool) error
}
