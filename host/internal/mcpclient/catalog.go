package mcpclient

import (
	"context"
	"crypto/sha256"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"sync"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/manifest"
)

// A catalog is what a server offers at one moment. It is never modified.
type catalog struct {
	// report is the catalog as the host reads it, with [manifest.ParseServerReport].
	report []byte
	// tools holds each tool by its name in a manifest. It has nil for a name that the server lists twice.
	tools   map[string]*listedTool
	prompts []stdjson.RawMessage
}

// A listedTool is one tool of a catalog.
type listedTool struct {
	*descriptor
	// usable reports whether the host reads the tool from the catalog's report. A tool that the host leaves out, as
	// for a faulty schema, has not been compared with the manifest, and so must not be called.
	usable func() bool
}

// A leftOut names a tool that the adapter has kept out of its report, so that the host can warn of it.
type leftOut struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

func (a *adapter) fetchCatalog(ctx context.Context) (*catalog, error) {
	agreed := a.agreed.Load()
	// Some servers have tools without declaring them, so every server is asked.
	tools, err := a.listAll(ctx, request{method: "tools/list"}, "tools")
	if _, refused := errors.AsType[*rpcError](err); err != nil && (!refused || agreed.has("tools")) {
		return nil, err
	}
	var prompts []jsontext.Value
	if agreed.has("prompts") && a.config.Manifest.MCP != nil {
		// Some servers declare prompts without having any, and refuse to list them.
		prompts, err = a.listAll(ctx, request{method: "prompts/list"}, "prompts")
		if _, refused := errors.AsType[*rpcError](err); err != nil && !refused {
			return nil, err
		}
	}
	return a.catalogOf(agreed, tools, prompts)
}

func (a *adapter) catalogOf(agreed *agreement, tools, prompts []jsontext.Value) (*catalog, error) {
	pinned, c := a.config.Manifest, &catalog{tools: map[string]*listedTool{}}
	for _, p := range prompts {
		c.prompts = append(c.prompts, []byte(objectOf(normalized(p)).encode()))
	}
	report := struct {
		manifest.Report
		LeftOut []leftOut `json:"leftOut,omitempty"`
	}{Report: manifest.Report{ID: pinned.ID, Version: pinned.Version, MCP: &manifest.Server{
		Instructions: agreed.instructions, Prompts: c.prompts, Resources: agreed.has("resources"),
		Subscribe: agreed.can("resources", "subscribe"), Completions: agreed.has("completions"), Logging: agreed.has("logging"),
	}}}
	var offered []*descriptor
	for _, raw := range tools {
		d := descriptorOf(raw)
		if err := a.vet(d, agreed.revision); err != nil {
			report.LeftOut = append(report.LeftOut, leftOut{d.Name, err.Error()})
		} else {
			offered = append(offered, d)
		}
	}
	declared := map[string]manifest.Tool{}
	for _, t := range pinned.Tools {
		declared[t.Name] = t
	}
	for i, name := range namesOf(offered) {
		t := offered[i].tool(name, declared[name], agreed.revision)
		report.Tools = append(report.Tools, t)
		if _, twice := c.tools[name]; twice {
			c.tools[name] = nil
		} else {
			c.tools[name] = &listedTool{offered[i], sync.OnceValue(func() bool { return isUsable(t) })}
		}
	}
	var err error
	c.report, err = json.Marshal(report, lenient)
	return c, err
}

// vet returns an error for a tool that could never be called.
func (a *adapter) vet(d *descriptor, revision string) error {
	switch {
	case d.members.get("name").Kind() != '"':
		return errors.New("it has no name")
	case d.needsTask() && a.config.Manifest.MCP != nil: // A manifest that records only tools has such a tool too.
		return errors.New("it can be called only as an MCP task")
	}
	return a.rpc.transport.carries(d, revision)
}

func isUsable(t manifest.Tool) bool {
	alone, err := json.Marshal(manifest.Report{Tools: []manifest.Tool{t}}, lenient)
	if err != nil {
		return false
	}
	read, err := manifest.ParseServerReport(alone)
	return err == nil && len(read.Tools) == 1
}

// listAll returns the elements of every page of a list. They are in the named member of each result.
//
// Servers get paging wrong in many ways, so the list ends at the first cursor that was seen before, and an element
// that an earlier page had is not taken again. MCP says that an empty cursor leads to another page, while many
// servers mean by it that there is none. So it is followed, and an error in return for it ends the list.
func (a *adapter) listAll(ctx context.Context, r request, name string) (all []jsontext.Value, _ error) {
	// pageOf holds the number of the page that each element or cursor was first seen on.
	pageOf, size := map[[sha256.Size]byte]int{}, 0
	for page := 1; page <= maxElements; page++ {
		raw, err := a.request(ctx, r)
		if _, refused := errors.AsType[*rpcError](err); refused && string(r.params.get("cursor")) == `""` {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		res := objectOf(raw)
		var elements list[jsontext.Value]
		if array := res.get(name); array != nil && json.Unmarshal(array, &elements, lenient) != nil {
			return nil, malformed(r.method, fmt.Sprintf("%s is not an array of at most %d elements", name, maxElements))
		}
		before := len(all)
		for _, e := range elements {
			sum := sha256.Sum256(e)
			if first := pageOf[sum]; first == 0 || first == page {
				all, size, pageOf[sum] = append(all, e), size+len(e), page
			}
		}
		if len(all) > maxElements || size > maxLine {
			return nil, fmt.Errorf("its list of %s is over the limit of %d or of %d MiB", name, maxElements, maxLine>>20)
		}
		next := res.get("nextCursor")
		sum := sha256.Sum256(append([]byte("cursor"), next...))
		// A manifest that records only tools was made without following an empty cursor.
		if string(next) == `""` && a.config.Manifest.MCP == nil {
			next = nil
		}
		if next == nil || pageOf[sum] != 0 || len(elements) > 0 && len(all) == before {
			return all, nil
		}
		r.params, pageOf[sum] = object{{"cursor", next}}, page
	}
	return nil, fmt.Errorf("its list of %s does not end after %d pages", name, maxElements)
}
