package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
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
	// ReadOnly promises no effects. The host holds the tool to it: bindings refuse to write.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Idempotent promises that a repeated call does no more than the first.
	Idempotent bool `json:"idempotent,omitempty"`
	// Admission limits who may call the tool. Nil admits everyone.
	Admission *Admission `json:"admission,omitempty"`
}

// Admission lists the runs that may call a tool. A list left out admits all.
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

type tool struct {
	Tool
	run func(ctx context.Context, arguments []byte) (*Result, error)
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
	if p.tool(t.Name) != nil {
		panic(fmt.Sprintf("sdk: tool %q is added twice", t.Name))
	}
	var err error
	if t.InputSchema == nil {
		if t.InputSchema, err = inputSchema(reflect.TypeFor[In]()); err != nil {
			panic(fmt.Sprintf("sdk: tool %q: %v; change the input type or set InputSchema", t.Name, err))
		}
	}
	if t.OutputSchema == nil {
		if t.OutputSchema, err = outputSchema(reflect.TypeFor[Out]()); err != nil {
			panic(fmt.Sprintf("sdk: tool %q: %v; change the output type or set OutputSchema", t.Name, err))
		}
	}
	p.tools = append(p.tools, &tool{Tool: t, run: func(ctx context.Context, arguments []byte) (*Result, error) {
		var in In
		if err := json.Unmarshal(arguments, &in); err != nil {
			return nil, fmt.Errorf("invalid arguments: %w", err)
		}
		out, err := handler(ctx, in)
		if err != nil {
			return nil, err
		}
		return encodeOutput(out)
	}})
}

func (p *Plugin) tool(name string) *tool {
	if i := slices.IndexFunc(p.tools, func(t *tool) bool { return t.Name == name }); i >= 0 {
		return p.tools[i]
	}
	return nil
}

func encodeOutput(out any) (*Result, error) {
	switch out := out.(type) {
	case string:
		return &Result{Content: out}, nil
	case Result:
		return &out, nil
	case *Result:
		if out == nil {
			return &Result{}, nil
		}
		return out, nil
	}
	data, err := marshal(orEmpty(out))
	if err != nil {
		return nil, Fatal(fmt.Errorf("encode the output: %w", err))
	}
	return &Result{Content: string(data), IsJSON: true}, nil
}

// orEmpty replaces a nil pointer or map, which would be encoded as a null that its schema forbids.
func orEmpty(out any) any {
	switch v := reflect.ValueOf(out); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return reflect.New(v.Type().Elem()).Interface()
	case v.Kind() == reflect.Map && v.IsNil():
		return reflect.MakeMap(v.Type()).Interface()
	}
	return out
}

// marshal leaves <, > and & as they are: models and hooks read this text, not browsers.
func marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}
