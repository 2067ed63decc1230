package mcpclient

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/manifest"
)

const (
	// maxPages limits how many pages of tools/list are fetched. It is enough for a server that lists one tool on
	// each page and has as many tools as a manifest can hold.
	maxPages   = 257
	maxListing = maxLine
	maxName    = 64
)

// A descriptor holds the fields of an MCP tool that reach a manifest, and so a model.
type descriptor struct {
	Name         string         `json:"name"`
	Description  string         `json:"description"`
	InputSchema  jsontext.Value `json:"inputSchema"`
	OutputSchema jsontext.Value `json:"outputSchema"`
	Annotations  struct {
		ReadOnly   bool `json:"readOnlyHint"`
		Idempotent bool `json:"idempotentHint"`
	} `json:"annotations"`
}

// A catalog is the list of a server's tools at one moment. It is never modified.
type catalog struct {
	tools []manifest.Tool
	// listed maps each tool's name in the manifest to the server's own descriptor of it.
	listed map[string]*descriptor
}

func listTools(ctx context.Context, c *rpc) (*catalog, error) {
	var (
		all    []descriptor
		size   int
		params struct {
			Cursor string `json:"cursor,omitzero"`
		}
	)
	for range maxPages {
		var page struct {
			Tools list[descriptor] `json:"tools"`
			Next  string           `json:"nextCursor"`
		}
		if err := c.call(ctx, "tools/list", nil, params, &page); err != nil {
			return nil, err
		}
		for _, d := range page.Tools {
			size += len(d.Name) + len(d.Description) + len(d.InputSchema) + len(d.OutputSchema)
		}
		all = append(all, page.Tools...)
		if len(all) > maxElements || size > maxListing {
			return nil, fmt.Errorf("its list of tools is over the limit of %d tools or %d MiB", maxElements, maxListing>>20)
		}
		params.Cursor = page.Next
		if page.Next == "" {
			return catalogOf(all), nil
		}
	}
	return nil, fmt.Errorf("its list of tools does not end after %d pages", maxPages)
}

// catalogOf returns the catalog of a server's tools. It gives each tool a unique name that a manifest can hold,
// and the names do not depend on the order of the list.
func catalogOf(all []descriptor) *catalog {
	wanted := map[string]int{}
	for _, d := range all {
		wanted[plainName(d.Name)]++
	}
	c := &catalog{listed: map[string]*descriptor{}}
	for _, d := range all {
		name := plainName(d.Name)
		if len(name) > maxName || name != d.Name && wanted[name] > 1 {
			sum := sha256.Sum256([]byte(d.Name))
			suffix := fmt.Sprintf("_%x", sum[:4])
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		t := manifest.Tool{
			Name: name, Description: d.Description, InputSchema: objectSchema(d.InputSchema),
			ReadOnly: d.Annotations.ReadOnly, Idempotent: d.Annotations.Idempotent,
		}
		if d.OutputSchema.Kind() != 'n' {
			t.OutputSchema = []byte(d.OutputSchema)
		}
		c.tools, c.listed[name] = append(c.tools, t), &d
	}
	return c
}

// plainName rewrites a tool's name to use only the characters that model APIs accept.
func plainName(name string) string {
	letter := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	name = strings.Map(func(r rune) rune {
		if letter(r) || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if strings.IndexFunc(name, letter) != 0 {
		return "tool_" + name
	}
	return name
}

// objectSchema adds "type": "object" to a tool's input schema if the server left the type out.
func objectSchema(schema jsontext.Value) []byte {
	var root map[string]jsontext.Value
	switch err := json.Unmarshal(schema, &root, lenient); {
	case schema != nil && err != nil, root["type"] != nil:
		return schema
	case len(root) == 0:
		return []byte(`{"type":"object"}`)
	}
	return slices.Concat([]byte(`{"type":"object",`), []byte(schema[1:]))
}
