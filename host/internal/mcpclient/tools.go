package mcpclient

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/manifest"
)

const maxName = 64

// A descriptor is a tool as a server lists it.
type descriptor struct {
	Name        string
	InputSchema jsontext.Value
	members     object
}

// descriptorOf reads one element of a server's list of tools.
func descriptorOf(raw jsontext.Value) *descriptor {
	o := objectOf(normalized(raw))
	return &descriptor{Name: stringOf(o.get("name")), InputSchema: objectSchema(o.get("inputSchema")), members: o}
}

func (d *descriptor) needsTask() bool {
	return stringOf(objectOf(d.members.get("execution")).get("taskSupport")) == "required"
}

// tool returns the descriptor in a manifest's form. A field that is null or of the wrong type counts as absent. pinned
// is the manifest's tool of that name, if it has one.
func (d *descriptor) tool(name string, pinned manifest.Tool, revision string) manifest.Tool {
	o := restoreNewer(d.members, objectOf(jsontext.Value(pinned.MCP)).with("outputSchema", jsontext.Value(pinned.OutputSchema)), revision)
	var details object
	for _, member := range []string{"title", "annotations", "icons", "_meta"} {
		details = details.with(member, o.get(member))
	}
	hints := objectOf(o.get("annotations"))
	return manifest.Tool{
		Name: name, Description: stringOf(o.get("description")), Admission: pinned.Admission,
		InputSchema: []byte(d.InputSchema), OutputSchema: []byte(o.get("outputSchema")), MCP: []byte(details.encodeOrNil()),
		ReadOnly: hints.get("readOnlyHint").Kind() == 't', Idempotent: hints.get("idempotentHint").Kind() == 't',
	}
}

// introduced gives the revision of MCP that added each optional member of a descriptor.
var introduced = []struct{ member, revision string }{
	{"annotations", "2025-03-26"}, {"title", "2025-06-18"}, {"outputSchema", "2025-06-18"}, {"_meta", "2025-06-18"}, {"icons", "2025-11-25"},
}

// restoreNewer returns a descriptor with those pinned members put back that its revision of MCP does not have. A
// server may keep them from an old client, and that is no change to the tool or the prompt.
func restoreNewer(listed, pinned object, revision string) object {
	for _, in := range introduced {
		if revision < in.revision && listed.get(in.member) == nil && pinned.get(in.member) != nil {
			listed = listed.with(in.member, pinned.get(in.member))
		}
	}
	return listed
}

// namesOf returns, for each tool, a name that a manifest can hold. Tools that the server names differently get
// different names, and the names do not depend on the order of the list.
func namesOf(all []*descriptor) (names []string) {
	wanted := map[string]int{}
	for _, d := range all {
		wanted[plainName(d.Name)]++
	}
	for _, d := range all {
		name := plainName(d.Name)
		if len(name) > maxName || name != d.Name && wanted[name] > 1 {
			sum := sha256.Sum256([]byte(d.Name))
			suffix := fmt.Sprintf("_%x", sum[:4])
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		names = append(names, name)
	}
	return names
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
