package pipeline

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// An Executor runs the calls to one tool.
type Executor interface {
	// Execute runs a call that has passed every check. If a package gives no answer, the error is a
	// [*failure.CallError].
	Execute(context.Context, *wire.ToolCall) (*sdk.Result, error)
}

// A Tool is a tool under the name that callers use.
type Tool struct {
	sdk.Tool
	// Package is the id of the package that serves the tool, or "" for a tool in the host's process.
	Package string
	// About is the description of that package.
	About string
	// SubRequests bounds the uses of http, tools and the model by an outermost call and all calls below it.
	SubRequests int
	// Script marks the tool that runs scripts. Reach then holds patterns of the tools that its scripts may call.
	Script bool
	Reach  []string
	// Opaque marks a tool of a wrapped server. The host cannot see what such a tool reads or writes, and the
	// server applies the defaults in the tool's schema by itself.
	Opaque bool
	// Secrets names the secrets that the tool's package is given, and that its results can therefore hold.
	Secrets []string
	// MCP holds the title, annotations, icons and _meta of a wrapped server's tool, as they were pinned.
	MCP json.RawMessage
	// Unlisted marks a tool that can be called, but that no list of tools shows.
	Unlisted bool
	// Instance changes whenever the code, the settings or the grants of the tool's package do.
	Instance string
	// Previewer is nil unless the tool can say what a call would do to a file.
	Previewer Previewer

	input    *schema.Schema
	executor Executor
}

// NewTool compiles a tool's input schema. The tool counts as one in the host's process until Package is set.
func NewTool(t sdk.Tool, executor Executor) (*Tool, error) {
	return newTool(t, executor, schema.Compile)
}

// NewServerTool is [NewTool] for a tool of an MCP server, whose schema is read as the server means it.
func NewServerTool(t sdk.Tool, executor Executor) (*Tool, error) {
	return newTool(t, executor, schema.CompileForServer)
}

func newTool(t sdk.Tool, executor Executor, compile func(json.RawMessage) (*schema.Schema, error)) (*Tool, error) {
	if !manifest.ValidToolName(t.Name) {
		return nil, fmt.Errorf("tool %q: a name is a letter and up to 63 letters, digits, _ and -", t.Name)
	}
	if t.InputSchema == nil {
		t.InputSchema = []byte(`{"type":"object"}`)
	}
	input, err := compile(t.InputSchema)
	if err != nil {
		return nil, fmt.Errorf("tool %q: input schema: %w", t.Name, err)
	}
	return &Tool{Tool: t, SubRequests: composition.DefaultLimits().SubRequests, input: input, executor: executor}, nil
}

func (t *Tool) safeToRepeat() bool { return t.ReadOnly || t.Idempotent }

// fit repairs args and validates them. It returns notes on the repairs even if the arguments are invalid.
func (t *Tool) fit(args schema.Value) (_ schema.Value, repairs []string, err error) {
	if t.Opaque {
		// No defaults are filled in, since one could overwrite a field that a partial update leaves out.
		args, repairs, err = t.input.RepairGiven(args)
	} else {
		args, repairs, err = t.input.Repair(args)
	}
	if err != nil {
		return args, nil, err
	}
	return args, repairs, t.input.Validate(args)
}

// withServerDefaults adds the defaults that a wrapped server will apply, so that policy judges what the tool
// will really do. The arguments of any other tool already have their defaults.
func (t *Tool) withServerDefaults(args schema.Value) schema.Value {
	if !t.Opaque {
		return args
	}
	filled, _, err := t.input.Repair(args)
	if err != nil {
		return args
	}
	return filled
}
