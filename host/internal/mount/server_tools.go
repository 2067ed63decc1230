package mount

import (
	"github.com/frockhost/frockhost/host/internal/python"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// A server's resources and prompts are reached through two tools that the host makes up. So policy, hooks, masking
// and the log cover them as they cover any call, and need to know nothing of MCP.

// A Server describes what a wrapped server offers besides its tools.
type Server struct {
	manifest.Server
	// Package is the package's id, and Prefix is put before the names of its prompts.
	Package, Prefix string
	// ResourceTool and PromptTool name the tools that read a resource and get a prompt. Each is empty if the server
	// has no such thing, or if the package's tools filter leaves the tool out.
	ResourceTool, PromptTool string
}

// Servers describes the generation's servers whose manifests record more than tools.
func (g *Generation) Servers() (servers []Server) {
	for i := range g.plan.Packages {
		if p := &g.plan.Packages[i]; p.Manifest.MCP != nil {
			servers = append(servers, Server{*p.Manifest.MCP, p.Manifest.ID, p.Prefix, p.ResourceTool(), p.PromptTool()})
		}
	}
	return servers
}

// The schemas leave out the members "subscribe" and "complete", which only an MCP client sends.
const (
	resourceSchema = `{"type":"object","properties":{"uri":{"type":"string"}}}`
	promptSchema   = `{"type":"object","properties":{"name":{"type":"string"},` +
		`"arguments":{"type":"object","additionalProperties":{"type":"string"}}},"required":["name"]}`
)

// toolsOf returns the tools that the generation registers for a package, under the names that callers use.
func toolsOf(p *composition.Package, mounted *mountedPackage) (tools []*packageTool) {
	add := func(declared manifest.Tool, name, sentAs string) {
		tools = append(tools, &packageTool{pkg: p, mounted: mounted, declared: declared, name: name, sentAs: sentAs})
	}
	for _, t := range p.Manifest.Tools {
		if p.RunsPython() {
			t = python.Declare(t, p.Languages())
		}
		if p.Registers(t.Name) {
			add(t, p.Prefix+t.Name, t.Name)
		}
	}
	if name := p.ResourceTool(); name != "" {
		description := "Read a resource of " + p.Manifest.ID + " by its URI. With no URI, list its resources."
		add(manifest.Tool{Name: name, Description: description, InputSchema: []byte(resourceSchema), ReadOnly: true}, name, wire.ToolResource)
	}
	if name := p.PromptTool(); name != "" {
		add(manifest.Tool{Name: name, InputSchema: []byte(promptSchema), ReadOnly: true}, name, wire.ToolPrompt)
	}
	return tools
}
