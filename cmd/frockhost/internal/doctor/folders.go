package doctor

import (
	"slices"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// checkViews warns where programs are confined and can have no view of their folders.
func (r *Report) checkViews() {
	enforced := func(name string) bool {
		return slices.ContainsFunc(r.Sandbox.Guarantees, func(g host.Guarantee) bool { return g.Name == name && g.Enforced })
	}
	if enforced("namespaces") && !enforced("views") {
		r.add("FUSE", Warn, "not available, so commands and MCP servers get less of their workspace grants",
			"They cannot add or remove entries in a folder that leads to a protected path, such as the composition's.",
			"A server is refused a grant that has an exclude, or holds a hidden file such as .env.",
			sandbox.ViewRemedy)
	}
}

// removePlaceholders reports only if it finds any.
func (r *Report) removePlaceholders(file *composition.File) {
	removed, err := host.RemovePlaceholders(file, false)
	switch {
	case err != nil:
		r.add("placeholders", Warn, "cannot remove the links that frockhost 0.1.0 left: "+err.Error(), "Delete them by hand.")
	case len(removed) > 0:
		r.add("placeholders", OK, "removed the links that frockhost 0.1.0 left", removed...)
	}
}
