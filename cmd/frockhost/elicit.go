package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/text"
)

// An elicitation is a wrapped server's request that the person fill in a form or visit a page.
type elicitation struct {
	Message, Mode, URL string
	RequestedSchema    struct {
		Properties formFields
		Required   []string
	}
}

// elicit puts a server's elicitation to the person, and returns MCP's result. The person may decline before any
// field is asked for, and the end of input cancels.
func (t *terminal) elicit(ctx context.Context, m host.Message) (json.RawMessage, error) {
	var e elicitation
	if err := json.Unmarshal(m.Params, &e); err != nil {
		return nil, fmt.Errorf("the elicitation is malformed: %w", err)
	}
	d, err := t.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer d.end()
	var result struct {
		Action  string                     `json:"action"`
		Content map[string]json.RawMessage `json:"content,omitzero"`
	}
	result.Action, result.Content, err = e.put(ctx, d, m.Package)
	if errors.Is(err, io.EOF) {
		result.Action = "cancel"
	} else if err != nil {
		return nil, err
	}
	return text.JSON(result)
}

func (e *elicitation) put(ctx context.Context, d *dialogue, from string) (action string, content map[string]json.RawMessage, _ error) {
	d.out.Linef("The server %s asks:", from)
	d.quote(e.Message)
	question := "Answer it? [y/N] "
	if e.Mode == "url" {
		d.quote(e.URL)
		question = "Will you open this page? [y/N] "
	}
	if yes, err := d.confirm(ctx, question); err != nil || !yes {
		return "decline", nil, err
	} else if e.Mode == "url" {
		return "accept", nil, nil
	}
	content = map[string]json.RawMessage{}
	for _, f := range e.RequestedSchema.Properties {
		value, err := f.ask(ctx, d, slices.Contains(e.RequestedSchema.Required, f.name))
		if err != nil {
			return "", nil, err
		} else if value != nil {
			content[f.name] = value
		}
	}
	return "accept", content, nil
}

// formFields are the fields of a form, in the order in which the server wrote them.
type formFields []formField

func (fields *formFields) UnmarshalJSON(data []byte) error {
	dec := jsontext.NewDecoder(bytes.NewReader(data))
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for dec.PeekKind() == '"' {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		f := formField{name: name.String()}
		raw, err := dec.ReadValue()
		if err != nil {
			return err
		}
		f.schema, err = schema.Compile(bytes.Clone(raw))
		if err := cmp.Or(err, json.Unmarshal(raw, &f)); err != nil {
			return fmt.Errorf("field %q: %w", f.name, err)
		}
		*fields = append(*fields, f)
	}
	return nil
}

// A formField is one field of a form: text, a number, a boolean, one choice or a list of choices.
type formField struct {
	name   string
	schema *schema.Schema

	Type, Title, Description string
	Default                  json.RawMessage
	choices
	Items choices
}

// choices holds the ways in which MCP lets a schema list a field's choices.
type choices struct {
	Enum, EnumNames []string
	OneOf, AnyOf    []struct{ Const, Title string }
}

func (c choices) labels() (labels []string) {
	for i, value := range c.Enum {
		if i < len(c.EnumNames) {
			value += " (" + c.EnumNames[i] + ")"
		}
		labels = append(labels, value)
	}
	for _, option := range slices.Concat(c.OneOf, c.AnyOf) {
		labels = append(labels, strings.TrimSuffix(option.Const+" ("+option.Title+")", " ()"))
	}
	return labels
}

// ask asks for the field until the answer is valid. An empty answer gives the default, or nil for an optional field.
func (f *formField) ask(ctx context.Context, d *dialogue, required bool) (json.RawMessage, error) {
	d.quote(strings.TrimSuffix(cmp.Or(f.Title, f.name)+": "+f.Description, ": "))
	if labels := slices.Concat(f.labels(), f.Items.labels()); len(labels) > 0 {
		d.quote("Choices: " + strings.Join(labels, ", "))
	}
	prompt := cmp.Or(map[string]string{"boolean": "y or n", "number": "A number", "integer": "A whole number", "array": "Choices, with commas"}[f.Type], "Text")
	if f.Default != nil {
		prompt += " [" + text.Line(string(f.Default)) + "]"
	} else if !required {
		prompt += " (optional)"
	}
	for {
		typed, err := d.readLine(ctx, prompt+": ")
		if err != nil {
			return nil, err
		} else if typed == "" && (f.Default != nil || !required) {
			return f.Default, nil
		}
		value, err := f.parse(typed)
		if err == nil {
			return value, nil
		}
		d.out.Linef("That will not do: %v", err)
	}
}

// parse converts what the person typed to the field's type, and checks it against the field's schema.
func (f *formField) parse(typed string) (json.RawMessage, error) {
	var raw []byte
	switch lower := strings.ToLower(typed); {
	case typed == "":
		return nil, errors.New("an answer is required")
	case f.Type == "boolean" && !slices.Contains([]string{"y", "yes", "true", "n", "no", "false"}, lower):
		return nil, errors.New("answer y or n")
	case f.Type == "boolean":
		raw = fmt.Append(nil, lower[0] == 'y' || lower[0] == 't')
	case f.Type == "number", f.Type == "integer":
		raw = []byte(typed)
	case f.Type == "array":
		items := strings.Split(typed, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		raw, _ = text.JSON(items) // Strings always encode.
	default:
		raw, _ = text.JSON(typed)
	}
	value, err := schema.Parse(raw)
	if err != nil {
		return nil, errors.New("it is not a number")
	}
	return value.JSON(), f.schema.Validate(value)
}
