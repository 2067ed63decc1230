package composition

import "github.com/frockhost/frockhost/manifest"

// Registers reports whether the host serves one of the package's tools, which is named without its prefix. It serves
// those that pass the "tools" filter, unless their schemas cannot be compiled.
func (pkg *Package) Registers(tool string) bool {
	return pkg.Member.Registers(tool) && !pkg.unusable[tool]
}

func unusableTools(m *manifest.Manifest) (names map[string]bool) {
	for _, name := range m.UnusableTools() {
		if names == nil {
			names = map[string]bool{}
		}
		names[name] = true
	}
	return names
}

// callable returns the tools that the package gives callers, under the names that policy and hooks see.
func (pkg *Package) callable() []manifest.Tool {
	tools := pkg.registered()
	for i := range tools {
		tools[i].Name = pkg.Prefix + tools[i].Name
	}
	for _, t := range []manifest.Tool{
		{Name: pkg.ResourceTool(), ReadOnly: true, InputSchema: []byte(`{"properties":{"uri":{},"subscribe":{},"complete":{}}}`)},
		{Name: pkg.PromptTool(), ReadOnly: true, InputSchema: []byte(`{"properties":{"name":{},"arguments":{},"complete":{}}}`)},
	} {
		if t.Name != "" {
			tools = append(tools, t)
		}
	}
	return tools
}

// ownNames returns the names by which the package's own settings can refer to its tools.
func (pkg *Package) ownNames() []string {
	unfiltered := Package{Manifest: pkg.Manifest}
	var names []string
	for _, t := range unfiltered.callable() {
		names = append(names, t.Name)
	}
	return names
}

// promptNames returns the names under which clients are offered the package's prompts.
func (pkg *Package) promptNames() []string {
	if pkg.PromptTool() == "" {
		return nil
	}
	names := pkg.Manifest.MCP.PromptNames()
	for i := range names {
		names[i] = pkg.Prefix + names[i]
	}
	return names
}
