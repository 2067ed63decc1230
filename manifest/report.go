package manifest

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// A Report holds the id, version, tools and hooks that a running package says it has.
type Report struct {
	ID      string  `json:"id"`
	Version string  `json:"version"`
	Tools   []Tool  `json:"tools,omitempty"`
	Hooks   []Event `json:"hooks,omitempty"`
	// MCP is set only in the report of a wrapped server.
	MCP *Server `json:"mcp,omitzero"`
}

// ParseReport decodes a report from an untrusted program, within a manifest's
// limits. It ignores unknown fields, which a newer SDK may send. Names are not
// checked, so show them only through [Manifest.Compare] or [Update].
func ParseReport(data []byte) (*Report, error) {
	doc, err := openDocument("report", data)
	if err != nil {
		return nil, err
	}
	if err := doc.checkSyntax(); err != nil {
		return nil, err
	}
	// The lists' lengths are checked before decoding, because an empty element takes three bytes as JSON and a
	// hundred as a Tool.
	for _, list := range []jsontext.Pointer{"/tools", "/hooks"} {
		if _, found := doc.seek(doc.decoder(), element(list, maxTools)); found {
			return nil, fmt.Errorf("report: more than the limit of %d %s", maxTools, list.LastToken())
		}
	}
	r := new(Report)
	if err := doc.decode(r); err != nil {
		return nil, err
	}
	if f := validateToolList(r.Tools); f != nil {
		return nil, fmt.Errorf("report: %s", f.message)
	}
	compactSchemas(r.Tools)
	return r, nil
}
