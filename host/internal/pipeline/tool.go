package pipeline

import (
	"context"
	"fmt"

	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// An Executor runs a call that has passed every check. Its error is an [*instance.CallError] if the
// tool gave no answer of its own.
type Executor func(context.Context, *wire.ToolCall) (*sdk.Result, error)

// A Tool is a tool under the name that callers use.
type Tool struct {
	sdk.Tool
	// Package is the id of the package that serves it, or "" for a tool of the host's process.
	Package string
	// SubRequests bounds the http, tools and model uses of an outermost call and all below it.
	SubRequests int
	// Script marks the tool of builtin:code, and Reach is then its tools grant.
	Script bool
	Reach  []string
	// Opaque marks the tool of a wrapped server. It uses its grants without the host's seeing what it reads
	// or writes, and it applies its schema's defaults itself.
	Opaque bool
	// Secrets names those that its package is given, and that its results can therefore hold.
	Secrets []string

	input *schema.Schema
	run   Executor
}

// fit repairs args and validates them. It returns notes on the repairs even if the outcome is invalid.
func (t *Tool) fit(args schema.Value) (_ schema.Value, repairs []string, err error) {
	if t.Opaque {
		args, repairs, err = t.input.RepairGiven(args) // a default would overwrite what a partial update leaves out
	} else {
		args, repairs, err = t.input.Repair(args)
	}
	if err != nil {
		return args, nil, err
	}
	return args, repairs, t.input.Validate(args)
}

// inEffect returns fitted arguments as policy must judge them: with the defaults that a server will apply.
func (t *Tool) inEffect(args schema.Value) schema.Value {
	if !t.Opaque {
		return args
	}
	filled, _, err := t.input.Repair(args)
	if err != nil {
		return args
	}
	return filled
}

// NewTool compiles a tool's input schema.
func NewTool(t sdk.Tool, pkg string, subRequests int, run Executor) (*Tool, error) {
	if !manifest.ValidToolName(t.Name) {
		return nil, fmt.Errorf("tool %q: a name is a letter and up to 63 letters, digits, _ and -", t.Name)
	}
	if t.InputSchema == nil {
		t.InputSchema = []byte(`{"type":"object"}`)
	}
	input, err := schema.Compile(t.InputSchema)
	if err != nil {
		return nil, fmt.Errorf("tool %q: input schema: %w", t.Name, err)
	}
	return &Tool{Tool: t, Package: pkg, SubRequests: subRequests, input: input, run: run}, nil
}
