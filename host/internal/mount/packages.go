package mount

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A Package describes a mounted package and its authority to a person.
type Package struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Source  string `json:"source"`
	// Tools holds the names of the package's tools, with their prefix.
	Tools []string         `json:"tools"`
	Hooks []manifest.Event `json:"hooks"`
	// BlockingHooks are the hooks whose failure refuses the call or step. If there are any, OnHookFailure is "block".
	BlockingHooks []manifest.Event   `json:"blockingHooks"`
	OnHookFailure manifest.OnFailure `json:"onHookFailure"`
	// Permissions are what the package asks for, and Grants say in plain words what it gets.
	Permissions []manifest.Permission `json:"permissions"`
	Grants      []string              `json:"grants"`
}

// Packages describes the generation's packages, in the order in which their hooks run.
func (g *Generation) Packages() []Package {
	packages := []Package{}
	for _, p := range g.plan.Packages {
		out := Package{
			ID: p.Manifest.ID, Version: p.Manifest.Version, Source: p.Source, Tools: []string{},
			Hooks: append([]manifest.Event{}, p.Manifest.Hooks...), BlockingHooks: []manifest.Event{}, OnHookFailure: manifest.Skip,
			Permissions: append([]manifest.Permission{}, p.Manifest.Permissions...),
			Grants:      grantsInWords(&p, g.env.opened.Dir()),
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

// grantsInWords describes a package's grants, with paths relative to the folder dir.
func grantsInWords(p *composition.Package, dir string) []string {
	g, words := p.Grants, []string{}
	for _, w := range g.Workspace {
		verb := "read "
		if w.Write {
			verb = "read and write "
		}
		words = append(words, verb+relativeTo(dir, w.Path)+listed(", including %s", w.Include)+listed(", except %s", w.Exclude))
	}
	for _, h := range g.HTTP {
		words = append(words, httpInWords(h, p))
	}
	words = append(words, listed("connect to %s", g.TCP), listed("read the secrets %s", g.Secrets), listed("call the tools %s", g.Tools))
	for _, c := range g.Commands {
		words = append(words, commandInWords(c, dir))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Env)) {
		words = append(words, variableInWords(name, g.Env[name]))
	}
	words = append(words, listed("get the secrets %s on its command line, which other users of this machine can see", g.ArgSecrets))
	for _, flag := range []struct {
		granted bool
		words   string
	}{
		{g.Store, "keep its own data"}, {g.Model, "use the model"}, {g.Notify, "notify the user"}, {g.Schedule, "schedule its own tools"},
		{g.Elicitation, "ask the user"}, {g.Sampling, "use the client's model"}, {g.Roots, "ask for the client's folders"},
	} {
		if flag.granted {
			words = append(words, flag.words)
		}
	}
	return slices.DeleteFunc(words, func(w string) bool { return w == "" })
}

// httpInWords describes an http grant. The methods that it allows by default depend on the kind of package.
func httpInWords(g composition.HTTPGrant, p *composition.Package) string {
	methods, host := strings.Join(g.Methods, ", "), g.Host
	if p.RunsPrograms() && g.AnyMethod() || p.Manifest.Runtime.IsRemote() && !g.NamesMethods {
		methods = "any request"
	}
	if port, ok := strings.CutPrefix(host, "*:"); ok {
		host = "port " + port + " of any public host"
	} else if host == "*" {
		host = "any public host"
	}
	return fmt.Sprintf("send %s to %s%s", methods, host, listed(", with %s added", slices.Sorted(maps.Keys(g.Headers))))
}

// listed puts a list of items into format, or returns "" if there are no items.
func listed(format string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return fmt.Sprintf(format, strings.Join(items, ", "))
}

func commandInWords(c composition.Command, dir string) string {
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
		read = append(read, relativeTo(dir, path))
	}
	return words + listed(", reading %s", read)
}

// variableInWords describes a granted variable without its value, since a token may have been written there by mistake.
func variableInWords(name, content string) string {
	words := "get the variable " + name
	joint := ", which holds"
	composition.ExpandSecrets(content, func(secret string) string {
		words, joint = words+joint+" the secret "+secret, " and"
		return ""
	})
	return words
}
