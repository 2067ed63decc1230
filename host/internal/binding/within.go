package binding

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
)

// within returns what is left of the grants that a process was started with when the file gives
// only now. It never holds more than either, and it drops an entry where it cannot tell.
func within(had, now composition.Grants) composition.Grants {
	return composition.Grants{
		Workspace: rootsWithin(had.Workspace, now.Workspace),
		HTTP:      hostsWithin(had.HTTP, now.HTTP),
		TCP:       common(had.TCP, now.TCP),
		Secrets:   common(had.Secrets, now.Secrets),
		Tools:     patternsWithin(had.Tools, now.Tools),
		Store:     had.Store && now.Store,
		Model:     had.Model && now.Model,
		Notify:    had.Notify && now.Notify,
		Schedule:  had.Schedule && now.Schedule,
		Env:       envWithin(had.Env, now.Env),
		Commands:  commandsWithin(had.Commands, now.Commands),
	}
}

func envWithin(had, now map[string]string) map[string]string {
	env := maps.Clone(had)
	maps.DeleteFunc(env, func(name, value string) bool {
		still, ok := now[name]
		return !ok || still != value
	})
	if len(env) == 0 {
		return nil
	}
	return env
}

// commandsWithin drops a command whose words have changed: neither form is known to be the narrower.
func commandsWithin(had, now []composition.Command) (commands []composition.Command) {
	for _, c := range had {
		for _, still := range now {
			if still.Name == c.Name && slices.Equal(still.Argv, c.Argv) {
				c.Read, c.Args, c.Deadline = common(c.Read, still.Read), c.Args && still.Args, min(c.Deadline, still.Deadline)
				commands = append(commands, c)
			}
		}
	}
	return commands
}

func common[T comparable](had, now []T) (both []T) {
	for _, v := range had {
		if slices.Contains(now, v) {
			both = append(both, v)
		}
	}
	return both
}

// patternsWithin keeps each pattern that one on the other side covers, so widening takes nothing away.
func patternsWithin(had, now []string) (both []string) {
	keep := func(these, others []string) {
		for _, p := range these {
			// A ? would match the * itself, and so one character where p matches many.
			covers := func(wider string) bool {
				return wider == p || composition.Matches(wider, p) && (!strings.Contains(wider, "?") || !strings.Contains(p, "*"))
			}
			if slices.ContainsFunc(others, covers) && !slices.Contains(both, p) {
				both = append(both, p)
			}
		}
	}
	keep(had, now)
	keep(now, had)
	return both
}

// coversHost reports whether a grant for wider reaches all that one for host does.
func coversHost(wider, host string) bool {
	suffix, wild := strings.CutPrefix(wider, "*")
	return wider == host || wild && strings.HasSuffix(host, suffix)
}

// rootsWithin stops at the first root that is gone: paths are relative to the first, and must not
// come to mean files in another.
func rootsWithin(had, now []composition.WorkspaceGrant) (roots []composition.WorkspaceGrant) {
	for i, root := range had {
		if i >= len(now) || now[i].Path != root.Path { // one folder may be granted twice, on other terms
			i = slices.IndexFunc(now, func(g composition.WorkspaceGrant) bool { return g.Path == root.Path })
		}
		if i < 0 {
			break
		}
		root.Write, root.Direct = root.Write && now[i].Write, root.Direct && now[i].Direct
		root.Include = common(root.Include, now[i].Include)
		for _, pattern := range now[i].Exclude {
			if !slices.Contains(root.Exclude, pattern) {
				root.Exclude = append(slices.Clip(root.Exclude), pattern)
			}
		}
		roots = append(roots, root)
	}
	return roots
}

func hostsWithin(had, now []composition.HTTPGrant) (hosts []composition.HTTPGrant) {
	for _, g := range had {
		if slices.ContainsFunc(now, func(still composition.HTTPGrant) bool { return reflect.DeepEqual(still, g) }) {
			hosts = append(hosts, g) // or two grants for one host would multiply, and look changed
			continue
		}
		for _, still := range now {
			if !coversHost(still.Host, g.Host) || still.CAFile != g.CAFile || !reflect.DeepEqual(still.Headers, g.Headers) {
				continue
			}
			both := g
			both.Methods, both.Addresses = common(g.Methods, still.Methods), common(g.Addresses, still.Addresses)
			both.NamesMethods = g.NamesMethods || still.NamesMethods
			if len(both.Methods) > 0 {
				hosts = append(hosts, both)
			}
		}
	}
	return hosts
}
