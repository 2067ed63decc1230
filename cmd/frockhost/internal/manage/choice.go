package manage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A ToolChoice picks some of a server's tools, by patterns of the names that the server itself gives them. The zero value
// picks all.
type ToolChoice struct {
	// Only, unless it is nil, names the tools that may be picked. Except names those that may not.
	Only, Except []string
}

// Chooses reports whether c may leave any tool out.
func (c ToolChoice) Chooses() bool { return c.Only != nil || len(c.Except) > 0 }

var (
	notInToolPattern = regexp.MustCompile(`[^\w*?-]`)
	// toolSuffix matches what the host appends to a name that it has cut short, or that clashes once it is respelt.
	toolSuffix = regexp.MustCompile(`_[0-9a-f]{8}$`)
)

// Admits reports whether c picks the tool that has this name in a manifest. The host may have respelt the server's name
// for it, so a tool is left out if any name that it may have had is excepted.
func (c ToolChoice) Admits(tool string) bool {
	names := func(pattern string) bool {
		pattern = notInToolPattern.ReplaceAllString(pattern, "_")
		if strings.IndexAny(pattern, "0123456789_-") == 0 {
			pattern = "tool_" + pattern
		}
		return composition.Matches(pattern, tool)
	}
	stem := toolSuffix.ReplaceAllString(tool, "")
	mayName := func(pattern string) bool {
		respelt := notInToolPattern.ReplaceAllString(pattern, "_")
		return names(pattern) || stem != tool && (composition.Matches(respelt, stem) || strings.HasPrefix(respelt, strings.TrimPrefix(stem, "tool_")))
	}
	return (c.Only == nil || slices.ContainsFunc(c.Only, names)) && !slices.ContainsFunc(c.Except, mayName)
}

// chooseTools drafts the entry again with the tools that the request picks. A composition can name only the tools to
// register, so a tool that a later version adds is left out too.
func (a *addition) chooseTools() error {
	if !a.request.Tools.Chooses() {
		return nil
	}
	m, err := manifest.Load(a.files())
	if err != nil {
		return err
	}
	a.entry.tools = []string{}
	for _, tool := range m.Tools {
		if a.request.Tools.Admits(tool.Name) {
			a.entry.tools = append(a.entry.tools, tool.Name)
		}
	}
	if a.request.Tools.Only == nil && len(a.entry.tools) == len(m.Tools) {
		a.entry.tools = nil // The exceptions are about other servers.
		return nil
	}
	a.note("%d of its %d tools are chosen, under tools in its entry", len(a.entry.tools), len(m.Tools))
	return a.enter(&a.entry)
}
