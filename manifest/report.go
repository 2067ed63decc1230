package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A Report holds the id, version, tools and hooks that a running package says it has.
type Report struct {
	ID      string  `json:"id"`
	Version string  `json:"version"`
	Tools   []Tool  `json:"tools,omitempty"`
	Hooks   []Event `json:"hooks,omitempty"`
	// MCP is set only in the report of a wrapped server.
	MCP *Server `json:"mcp,omitzero"`
	// Warnings name the tools and prompts that [ParseServerReport] has left out, and say why.
	Warnings []string `json:"-"`
}

// ParseReport decodes a report from an untrusted program, within a manifest's
// limits. It ignores unknown fields, which a newer SDK may send. Names are not
// checked, so show them only through [Manifest.Compare] or [Update].
func ParseReport(data []byte) (*Report, error) {
	doc, err := openDocument("report", data)
	if err != nil {
		return nil, err
	}
	if err := doc.checkLengths("/tools", "/hooks"); err != nil {
		return nil, err
	}
	return doc.report()
}

func (d *document) report() (*Report, error) {
	if err := d.checkSyntax(); err != nil {
		return nil, err
	}
	r := new(Report)
	if err := d.decode(r); err != nil {
		return nil, err
	}
	if f := validateToolList(r.Tools); f != nil {
		return nil, fmt.Errorf("report: %s", f.message)
	}
	compactSchemas(r.Tools)
	return r, nil
}

// IsPlain reports whether [Report.WithoutMCP] would lose nothing.
func (r *Report) IsPlain() bool { return r.MCP.isEmpty() && !slices.ContainsFunc(r.Tools, hasDetails) }

// WithoutMCP returns a copy of r with only what a manifest that lacks [Manifest.MCP] records.
func (r *Report) WithoutMCP() *Report {
	bare := *r
	bare.MCP, bare.Tools = nil, slices.Clone(r.Tools)
	for i := range bare.Tools {
		bare.Tools[i].MCP = nil
	}
	return &bare
}

// Masked returns a copy of r in which all free text has passed through mask. Some of that text is JSON.
func (r *Report) Masked(mask func(string) string) *Report {
	maskJSON := func(raw json.RawMessage) json.RawMessage {
		if raw == nil {
			return nil
		}
		return json.RawMessage(mask(string(raw)))
	}
	masked := *r
	masked.Tools, masked.Warnings = slices.Clone(r.Tools), nil
	for i := range masked.Tools {
		t := &masked.Tools[i]
		t.Description, t.InputSchema, t.OutputSchema, t.MCP = mask(t.Description), maskJSON(t.InputSchema), maskJSON(t.OutputSchema), maskJSON(t.MCP)
	}
	for _, warning := range r.Warnings {
		masked.Warnings = append(masked.Warnings, mask(warning))
	}
	if r.MCP != nil {
		server := *r.MCP
		server.Instructions, server.Prompts = mask(server.Instructions), nil
		for _, p := range r.MCP.Prompts {
			server.Prompts = append(server.Prompts, maskJSON(p))
		}
		masked.MCP = &server
	}
	return &masked
}
