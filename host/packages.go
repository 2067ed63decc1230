package host

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Package is a mounted package and its authority.
type Package struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Source  string `json:"source"`
	// Tools holds prefixed names.
	Tools []string         `json:"tools"`
	Hooks []manifest.Event `json:"hooks"`
	// BlockingHooks are those of Hooks whose failure refuses the call or step. OnHookFailure is block
	// if there are any.
	BlockingHooks []manifest.Event   `json:"blockingHooks"`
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
			Hooks: append([]manifest.Event{}, p.Manifest.Hooks...), BlockingHooks: []manifest.Event{}, OnHookFailure: manifest.Skip,
			Permissions: append([]manifest.Permission{}, p.Manifest.Permissions...),
			Grants:      h.site.grantsInWords(&p),
		}
		for _, event := range p.Manifest.Hooks {
			if p.Hooks.OnFailure.Blocks(event) {
				out.BlockingHooks, out.OnHookFailure = append(out.BlockingHooks, event), manifest.Block
			}
		}
		for _, t := range p.Manifest.Tools {
			if p.Registers(t.Name) {
				out.Tools = append(out.Tools, p.Prefix+t.Name)
			}
		}
		packages = append(packages, out)
	}
	return packages
}

func (s *site) grantsInWords(p *composition.Package) []string {
	g, words := p.Grants, []string{}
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
		words = append(words, verb+s.relative(w.Path)+addList(", including %s", w.Include)+addList(", except %s", w.Exclude))
	}
	for _, h := range g.HTTP {
		if p.RunsPrograms() {
			words = append(words, "send any request to "+h.Host)
			continue
		}
		headers := addList(", with %s added", slices.Sorted(maps.Keys(h.Headers)))
		words = append(words, fmt.Sprintf("send %s to %s%s", strings.Join(h.Methods, ", "), h.Host, headers))
	}
	words = append(words, addList("connect to %s", g.TCP), addList("read the secrets %s", g.Secrets), addList("call the tools %s", g.Tools))
	for _, c := range g.Commands {
		words = append(words, s.commandInWords(c))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Env)) {
		words = append(words, variableInWords(name, g.Env[name]))
	}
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

func (s *site) commandInWords(c composition.Command) string {
	argv := slices.Clone(c.Argv)
	for i, word := range argv {
		if quoted := strconv.Quote(word); word == "" || strings.Contains(word, " ") || quoted != `"`+word+`"` {
			argv[i] = quoted
		}
	}
	words := fmt.Sprintf("run %s (%s)", c.Name, strings.Join(argv, " "))
	if c.Args {
		words += " with any further arguments"
	}
	var read []string
	for _, path := range c.Read {
		read = append(read, s.relative(path))
	}
	if read != nil {
		words += ", reading " + strings.Join(read, ", ")
	}
	return words
}

// variableInWords shows no value, not even a plain one: by mistake, it may be a token.
func variableInWords(name, content string) string {
	words := "get the variable " + name
	joint := ", which holds"
	composition.ExpandSecrets(content, func(secret string) string {
		words, joint = words+joint+" the secret "+secret, " and"
		return ""
	})
	return words
}
