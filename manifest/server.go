package manifest

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	serverOnlyPermissions = []Permission{PermElicitation, PermSampling, PermRoots}
	serverPermissions     = append([]Permission{PermWorkspaceRead, PermWorkspaceWrite, PermHTTP, PermTCP}, serverOnlyPermissions...)
)

// AsksForFolders reports whether the manifest of a server was written with the server told of folders, as its roots.
func (m *Manifest) AsksForFolders() bool {
	return slices.ContainsFunc(m.Permissions, func(p Permission) bool { return p == PermRoots || p == PermWorkspaceRead || p == PermWorkspaceWrite })
}

// validateServer refuses what only an MCP server can have in the manifest of a plugin, and the reverse.
func (m *Manifest) validateServer() *fault {
	if i := slices.IndexFunc(m.Tools, hasDetails); i >= 0 && m.MCP == nil {
		return faultf(element("/tools", i)+"/mcp", `a tool has "mcp" only in the manifest of a server that has "mcp" itself; run frockhost wrap again`)
	}
	if m.Runtime.Kind != RuntimeMCP {
		return m.validatePlugin()
	}
	switch {
	case len(m.Hooks) > 0:
		return faultf("/hooks", "an MCP server cannot have hooks; put them in a package of their own")
	case m.ConfigSchema != nil:
		return faultf("/configSchema", "an MCP server gets no config; give it args or grants.env in the composition")
	}
	for i, p := range m.Permissions {
		if !slices.Contains(serverPermissions, p) {
			return faultf(element("/permissions", i), "an MCP server cannot use the permission %q; it can use: %s", p, strings.Join(toStrings(serverPermissions), ", "))
		}
	}
	return m.MCP.validate()
}

func (m *Manifest) validatePlugin() *fault {
	if m.MCP != nil {
		return faultf("/mcp", `the field "mcp" is for the runtime kind "mcp"; remove it`)
	}
	for i, p := range m.Permissions {
		if slices.Contains(serverOnlyPermissions, p) {
			return faultf(element("/permissions", i), "only an MCP server can use the permission %q; remove it", p)
		}
	}
	return nil
}

func (s *Server) validate() *fault {
	if s == nil {
		return nil
	}
	if len(s.Prompts) > maxTools {
		return faultf("/mcp/prompts", "%d prompts are more than the limit of %d", len(s.Prompts), maxTools)
	}
	seen := map[string]bool{}
	for i, raw := range s.Prompts {
		at := element("/mcp/prompts", i)
		var p prompt
		switch err := jsonv2.Unmarshal(raw, &p); {
		case err != nil || p.Name == "":
			return faultf(at, `a prompt must have MCP's form, such as {"name": "review", "arguments": [{"name": "code", "required": true}]}`)
		case seen[p.Name]:
			return faultf(at+"/name", "two prompts are named %s; keep one", quote(p.Name))
		}
		seen[p.Name] = true
	}
	return nil
}

// PromptNames returns the server's own name for each of its prompts. s may be nil.
func (s *Server) PromptNames() (names []string) {
	if s == nil {
		return nil
	}
	for _, raw := range s.Prompts {
		names = append(names, nameOf(raw))
	}
	return names
}

// HasContent reports whether the server has prompts or resources, which make it of use without any tool. s may be nil.
func (s *Server) HasContent() bool { return s != nil && (len(s.Prompts) > 0 || s.Resources) }

func (s *Server) isEmpty() bool {
	return s == nil || !s.HasContent() && s.Instructions == "" && !s.Subscribe && !s.Completions && !s.Logging
}

// nameOf returns the name in the descriptor of a tool or prompt, or "" if it has none.
func nameOf(descriptor []byte) string {
	var d struct {
		Name string `json:"name"`
	}
	_ = jsonv2.Unmarshal(descriptor, &d, lenient) // A descriptor that cannot be decoded is reported by its own check.
	return d.Name
}

// The next types give the members of MCP's descriptors whose JSON types are checked. A client refuses a whole list
// for one member of the wrong type, which would hide the tools and prompts of every other server.

type prompt struct {
	details     `json:",inline"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Arguments   []struct {
		Name        string `json:"name"`
		Title       string `json:"title"`
		Description string `json:"description"`
		Required    bool   `json:"required"`
	} `json:"arguments"`
}

// details holds the members of [Tool.MCP].
type details struct {
	Title       string `json:"title"`
	Annotations struct {
		Title       string `json:"title"`
		ReadOnly    bool   `json:"readOnlyHint"`
		Destructive bool   `json:"destructiveHint"`
		Idempotent  bool   `json:"idempotentHint"`
		OpenWorld   bool   `json:"openWorldHint"`
	} `json:"annotations"`
	Icons []struct {
		Source   string   `json:"src"`
		MIMEType string   `json:"mimeType"`
		Sizes    []string `json:"sizes"`
	} `json:"icons"`
	Meta struct{} `json:"_meta"`
}

var detailNames = []string{"title", "annotations", "icons", "_meta"}

func hasDetails(t Tool) bool { return t.MCP != nil }

func validateDetails(at jsontext.Pointer, raw json.RawMessage) *fault {
	var members map[string]jsontext.Value
	if raw != nil && jsonv2.Unmarshal(raw, &members) != nil {
		return faultf(at, "%s must be an object", place(at))
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		at := at.AppendToken(name)
		if !isDetail(name, members[name]) {
			return cmp.Or(validateChoice(at, "field", name, detailNames), faultf(at, "%s does not have the type that MCP gives it", place(at)))
		}
	}
	return nil
}

// isDetail reports whether a member belongs in [Tool.MCP] and has the right type.
func isDetail(name string, value jsontext.Value) bool {
	return slices.Contains(detailNames, name) && value.Kind() != 'n' &&
		jsonv2.Unmarshal([]byte(`{"`+name+`":`+string(value)+`}`), new(details)) == nil
}

// soundDetails returns a reported tool's details without the members that a manifest cannot hold, or nil if none is
// left. Details are only hints, so a malformed one is no reason to lose the tool.
func soundDetails(raw json.RawMessage) json.RawMessage {
	var members map[string]jsontext.Value
	if jsonv2.Unmarshal(raw, &members, lenient) != nil {
		return nil
	}
	var kept []string
	for _, name := range detailNames {
		if value, ok := members[name]; ok && isDetail(name, value) {
			kept = append(kept, `"`+name+`":`+string(value))
		}
	}
	if kept == nil {
		return nil
	}
	return json.RawMessage("{" + strings.Join(kept, ",") + "}")
}
