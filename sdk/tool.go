package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Tool describes a tool to the model, the operator and the host, which refuses to mount a plugin
// whose descriptions differ from its manifest's.
type Tool struct {
	// Name matches ^[a-zA-Z][a-zA-Z0-9_-]{0,63}$.
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// InputSchema and OutputSchema are JSON Schemas. [AddTool] infers those left empty.
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	// ReadOnly promises that the tool has no effects. The host enforces this: bindings refuse writes during its
	// calls.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Idempotent promises that a repeated call does no more than the first.
	Idempotent bool `json:"idempotent,omitempty"`
	// Admission limits who may call the tool. Nil admits everyone.
	Admission *Admission `json:"admission,omitempty"`
}

// Admission lists the runs that may call a tool. A list that is left out admits every run.
type Admission struct {
	// RunTypes holds any of "chat", "automation" and "subagent".
	RunTypes      []string `json:"runTypes,omitempty"`
	SubagentRoles []string `json:"subagentRoles,omitempty"`
}

// A Call is one use of a tool, with the arguments that the host has repaired and validated.
type Call struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// AddTool adds a tool to p.
//
// In is a struct or a map, decoded with encoding/json, or json.RawMessage for the arguments as they
// are. A field is required unless it is tagged omitempty or omitzero, and its `jsonschema` tag
// describes it to the model.
//
// A string Out is the result's content as it is, a [Result] is the result, and any other is encoded
// as JSON, a nil pointer or map as an empty value. An error or a panic becomes an error result;
// see [Fatal].
//
// AddTool panics if the name is taken or a type has no schema, since neither depends on input.
func AddTool[In, Out any](p *Plugin, t Tool, handler func(context.Context, In) (Out, error)) {
	var err error
	if t.InputSchema == nil {
		t.InputSchema, err = inputSchema(reflect.TypeFor[In]())
		if err != nil {
			panic(fmt.Sprintf("sdk: tool %q: %v; change the input type or set InputSchema", t.Name, err))
		}
	}
	if t.OutputSchema == nil {
		t.OutputSchema, err = outputSchema(reflect.TypeFor[Out]())
		if err != nil {
			panic(fmt.Sprintf("sdk: tool %q: %v; change the output type or set OutputSchema", t.Name, err))
		}
	}
	(*guest.Plugin)(p).AddTool(t.Name, t, func(ctx context.Context, arguments []byte) *wire.ToolResult {
		return wire.EncodeResult(runTool(ctx, handler, arguments))
	})
}

func runTool[In, Out any](ctx context.Context, handler func(context.Context, In) (Out, error), arguments []byte) *Result {
	var in In
	if err := json.Unmarshal(arguments, &in); err != nil {
		return resultOf(fmt.Errorf("invalid arguments: %w", err))
	}
	out, err := handler(ctx, in)
	if err != nil {
		return resultOf(err)
	}
	return outputResult(out)
}

func outputResult(out any) *Result {
	switch out := out.(type) {
	case string:
		return &Result{Content: out}
	case Result:
		return &out
	case *Result:
		return cmp.Or(out, &Result{})
	}
	data, err := text.JSON(orEmpty(out))
	if err != nil {
		return ErrorResult(KindFatal, "encode the output: %v", err)
	}
	return &Result{Content: string(data), IsJSON: true}
}

// orEmpty replaces a nil pointer or map with an empty one. Nil is encoded as null, which the output's schema forbids.
func orEmpty(out any) any {
	switch v := reflect.ValueOf(out); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return reflect.New(v.Type().Elem()).Interface()
	case v.Kind() == reflect.Map && v.IsNil():
		return reflect.MakeMap(v.Type()).Interface()
	}
	return out
}
