package host

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Package is a mounted package and its authority.
type Package struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Source  string `json:"source"`
	// Tools holds prefixed names.
	Tools         []string           `json:"tools"`
	Hooks         []manifest.Event   `json:"hooks"`
	OnHookFailure manifest.OnFailure `json:"onHookFailure"`
	// Permissions are what it asks for, and Grants, in plain words, what it gets.
	Permissions []manifest.Permission `json:"permissions"`
	Grants      []string              `json:"grants"`
}

// Packages returns the mounted packages, in the order in which their hooks run.
func (h *Host) Packages() []Package {
	packages := []Package{}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gen == nil {
		return packages
	}
	for _, p := range h.gen.plan.Packages {
		out := Package{
			ID: p.Manifest.ID, Version: p.Manifest.Version, Source: p.Source, Tools: []string{},
			Hooks: append([]manifest.Event{}, p.Manifest.Hooks...), OnHookFailure: p.Hooks.OnFailure,
			Permissions: append([]manifest.Permission{}, p.Manifest.Permissions...),
			Grants:      h.site.grantsInWords(p.Grants),
		}
		for _, t := range p.Manifest.Tools {
			out.Tools = append(out.Tools, p.Prefix+t.Name)
		}
		packages = append(packages, out)
	}
	return packages
}

func (s *site) grantsInWords(g composition.Grants) []string {
	words := []string{}
	addList := func(format string, items []string) string {
		if len(items) == 0 {
			return ""
		}
		return fmt.Sprintf(format, strings.Join(items, ", "))
	}
	for _, w := range g.Workspace {
		verb := "read "
		if w.Write {
			verb = "read and write "
		}
		words = append(words, verb+s.relative(w.Path)+addList(", except %s", w.Exclude))
	}
	for _, h := range g.HTTP {
		headers := addList(", with %s added", slices.Sorted(maps.Keys(h.Headers)))
		words = append(words, fmt.Sprintf("send %s to %s%s", strings.Join(h.Methods, ", "), h.Host, headers))
	}
	words = append(words, addList("connect to %s", g.TCP), addList("read the secrets %s", g.Secrets), addList("call the tools %s", g.Tools))
	for _, flag := range []struct {
		granted bool
		words   string
	}{
		{g.Store, "keep its own data"}, {g.Model, "use the model"}, {g.Notify, "notify the user"}, {g.Schedule, "schedule its own tools"},
	} {
		if flag.granted {
			words = append(words, flag.words)
		}
	}
	return slices.DeleteFunc(words, func(w string) bool { return w == "" })
}
