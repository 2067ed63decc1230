package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient lets a list be split into its elements, although one of them is not strict JSON.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ParseServerReport is [ParseReport] for an MCP server. The user cannot mend a server, so a tool or prompt that the
// host could not use does not fail the report. It is left out, and named in [Report.Warnings].
func ParseServerReport(data []byte) (*Report, error) {
	doc, err := openDocument("report", data)
	if err != nil {
		return nil, err
	}
	var listed struct {
		ID      string            `json:"id"`
		Version string            `json:"version"`
		Tools   []json.RawMessage `json:"tools"`
		MCP     *Server           `json:"mcp"`
		// LeftOut names the tools that the host's client for MCP has found it cannot call.
		LeftOut []struct {
			Name string `json:"name"`
			Why  string `json:"why"`
		} `json:"leftOut"`
	}
	if err := cmp.Or(doc.checkLengths("/tools", "/leftOut", "/mcp/prompts"), doc.decode(&listed, lenient)); err != nil {
		return nil, err
	}
	r := &Report{ID: listed.ID, Version: listed.Version, MCP: listed.MCP}
	for _, t := range listed.LeftOut {
		r.Warnings = append(r.Warnings, leftOut("tool", t.Name, errors.New(t.Why)))
	}
	r.Tools = keepUsable(r, "tool", listed.Tools, usableTool)
	if r.MCP != nil {
		r.MCP.Prompts = keepUsable(r, "prompt", r.MCP.Prompts, usablePrompt)
	}
	return r, nil
}

// keepUsable returns the descriptors that parse accepts and whose names are unique, and adds a warning to r for each
// other name. Of two descriptors with one name neither is kept, since it is unknown which the server would act on.
func keepUsable[T any](r *Report, what string, descriptors []json.RawMessage, parse func(json.RawMessage) (T, error)) (kept []T) {
	names, uses := make([]string, len(descriptors)), map[string]int{}
	for i, raw := range descriptors {
		names[i] = nameOf(raw)
		uses[names[i]]++
	}
	for i, name := range names {
		if uses[name] == 0 {
			continue
		}
		item, err := parse(descriptors[i])
		if uses[name] > 1 {
			err = errors.New("the server lists it more than once")
			delete(uses, name)
		}
		if err != nil {
			r.Warnings = append(r.Warnings, leftOut(what, name, err))
			continue
		}
		kept = append(kept, item)
	}
	return kept
}

func leftOut(what, name string, cause error) string {
	return fmt.Sprintf("%s %s is left out: %v", what, quote(name), cause)
}

// parsePiece parses a report that holds a single descriptor, at the depth that the descriptor has in a manifest.
func parsePiece(before string, descriptor json.RawMessage, after string) (*Report, error) {
	return (&document{text: slices.Concat([]byte(before), descriptor, []byte(after))}).report()
}

func usableTool(raw json.RawMessage) (Tool, error) {
	r, err := parsePiece(`{"tools":[`, raw, `]}`)
	if err != nil {
		return Tool{}, err
	}
	t := r.Tools[0]
	t.MCP = soundDetails(t.MCP)
	if f := t.validate(""); f != nil {
		return Tool{}, errors.New(f.message)
	}
	return t, t.checkForServer()
}

func usablePrompt(raw json.RawMessage) (json.RawMessage, error) {
	r, err := parsePiece(`{"mcp":{"prompts":[`, raw, `]}}`)
	if err != nil {
		return nil, err
	}
	if f := r.MCP.validate(); f != nil {
		return nil, errors.New(f.message)
	}
	return compact(raw), nil
}
