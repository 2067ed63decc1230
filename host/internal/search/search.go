// Package search lets a model work with more tools than it can be shown.
//
// Every request to a model carries its list of tools, and a few popular MCP servers fill tens of kilobytes. So with
// `listing: {mode: search}` the model is shown two tools in place of most others:
//
//   - find_tools returns the tools that best match some words. rank.go scores them.
//   - call_tool is only an envelope, since a model's API lets it call nothing but listed tools. [Unwrap] opens the
//     envelope before anything else looks at the call, so policy, hooks and the log never hear of it.
//
// The list does not change when a tool is found, so it suits any client, and a provider's cache of the prompt stays
// valid. This package knows nothing of who may call what: the pipeline hands it only the tools that may be shown.
package search

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/sdk"
)

// A Candidate is a tool that a search may find.
type Candidate struct {
	sdk.Tool
	// Package and About are the id and the description of the tool's package. They are empty for a tool in the host's
	// process.
	Package, About string
}

// maxNamed is how many packages the description of find_tools names.
const maxNamed = 40

// FindTool describes find_tools. The description names the packages of candidates, so that a model knows what
// there is to look for.
func FindTool(candidates []Candidate) sdk.Tool {
	description := "Find tools that are not listed here, and get their input schemas for call_tool. " +
		"Search before you conclude that there is no tool for a task. The search matches words: if nothing fits, try others."
	var packages []string
	for _, c := range candidates {
		if c.Package != "" && !slices.Contains(packages, c.Package) {
			packages = append(packages, c.Package)
		}
	}
	if len(packages) > maxNamed {
		packages = append(packages[:maxNamed], "and more")
	}
	if len(packages) > 0 {
		description += " There are tools from: " + strings.Join(packages, ", ") + "."
	}
	return sdk.Tool{
		Name: composition.FindTool, Description: description, ReadOnly: true,
		InputSchema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string","minLength":1,"maxLength":1000,` +
			`"description":"The action and its object, such as \"rename a file\", or a tool's name."}},"required":["query"]}`),
	}
}

// CallTool describes call_tool.
func CallTool() sdk.Tool {
	return sdk.Tool{
		Name: composition.CallTool, Description: "Call a tool that find_tools has returned.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},` +
			`"arguments":{"type":"object","additionalProperties":true,"description":"What the tool's input schema asks for."}},"required":["name"]}`),
	}
}

// Unwrap returns the call that a call to call_tool stands for. It returns any other call as it is, and also one whose
// envelope is malformed, for which [Malformed] gives the reason.
func Unwrap(name string, arguments []byte) (string, []byte) {
	if name != composition.CallTool {
		return name, arguments
	}
	inner, err := open(arguments)
	if err != nil {
		return name, arguments
	}
	return inner.Name, inner.Arguments
}

// Malformed returns the reason why a call that still has the name call_tool after [Unwrap] stands for no other call.
func Malformed(arguments []byte) error {
	if _, err := open(arguments); err != nil {
		return err
	}
	return errors.New("it cannot call itself")
}

// An envelope holds the arguments of call_tool. The inner arguments stay as bytes, so large numbers keep their digits.
type envelope struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

func open(arguments []byte) (e envelope, _ error) {
	if len(bytes.TrimSpace(arguments)) > 0 {
		// If an unknown member were dropped, the tool would run with less than the model meant to give it.
		err := jsonv2.Unmarshal(arguments, &e, jsonv2.RejectUnknownMembers(true))
		if errors.Is(err, jsonv2.ErrUnknownName) {
			return e, errors.New("they have a member besides name and arguments")
		} else if err != nil {
			return e, errors.New("they are not a valid JSON object whose name is a string")
		}
	}
	if e.Name == "" {
		return e, errors.New("they name no tool")
	}
	// Models often write an object that has no fixed schema as a string of JSON. A null counts as no arguments.
	var encoded string
	if jsonv2.Unmarshal(e.Arguments, &encoded) == nil {
		e.Arguments = jsontext.Value(encoded)
	}
	return e, nil
}
