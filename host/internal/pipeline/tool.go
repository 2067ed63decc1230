package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/suggest"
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

	input *schema.Schema
	run   Executor
}

// NewTool compiles a tool's input schema.
func NewTool(t sdk.Tool, pkg string, run Executor) (*Tool, error) {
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
	return &Tool{Tool: t, Package: pkg, input: input, run: run}, nil
}

// A Caller is who a tool's admission is checked against.
type Caller struct {
	RunType string
	// Role is a sub-agent's role.
	Role string
}

func (t *Tool) admits(c Caller) bool {
	a := t.Admission
	if a == nil {
		return true
	}
	return (a.RunTypes == nil || slices.Contains(a.RunTypes, c.RunType)) &&
		(a.SubagentRoles == nil || c.RunType != "subagent" || slices.Contains(a.SubagentRoles, c.Role))
}

// A Toolset is an immutable list of tools with distinct names. The zero value is empty.
type Toolset struct {
	ordered []*Tool
	byName  map[string]*Tool
}

// With returns s and more.
func (s *Toolset) With(more ...*Tool) (*Toolset, error) {
	if len(more) == 0 {
		return s, nil
	}
	out := &Toolset{ordered: slices.Concat(s.ordered, more), byName: map[string]*Tool{}}
	maps.Copy(out.byName, s.byName)
	for _, t := range more {
		if out.byName[t.Name] != nil {
			return nil, fmt.Errorf("there are two tools named %q; rename one, or give its package a prefix", t.Name)
		}
		out.byName[t.Name] = t
	}
	return out, nil
}

// Admitted returns the tools that c may call, in order.
func (s *Toolset) Admitted(c Caller) []*Tool {
	return slices.DeleteFunc(slices.Clone(s.ordered), func(t *Tool) bool { return !t.admits(c) })
}

func (s *Toolset) admit(c Caller, name string) (*Tool, *sdk.Result) {
	t := s.byName[name]
	if t == nil {
		var names []string
		for _, t := range s.Admitted(c) {
			names = append(names, t.Name)
		}
		return nil, sdk.ErrorResult(sdk.KindRecoverable, "there is no tool named %.80q%s", name, suggest.Hint(name, names))
	}
	if !t.admits(c) {
		who := c.RunType + " runs"
		if c.Role != "" {
			who += " in the role " + c.Role
		}
		return nil, denied(name, "its package", "it does not admit "+who)
	}
	return t, nil
}
