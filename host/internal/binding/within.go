package binding

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/composition"
)

// within returns the intersection of two sets of grants: had, which a package's process started with, and now,
// which the edited composition gives it. The intersection never allows more than either, and an entry is dropped
// if its overlap cannot be worked out.
func within(had, now composition.Grants) composition.Grants {
	return composition.Grants{
		Workspace:   rootsWithin(had.Workspace, now.Workspace),
		HTTP:        hostsWithin(had.HTTP, now.HTTP),
		TCP:         common(had.TCP, now.TCP),
		Secrets:     common(had.Secrets, now.Secrets),
		Tools:       patternsWithin(had.Tools, now.Tools),
		Store:       had.Store && now.Store,
		Model:       had.Model && now.Model,
		Notify:      had.Notify && now.Notify,
		Schedule:    had.Schedule && now.Schedule,
		Elicitation: had.Elicitation && now.Elicitation,
		Sampling:    had.Sampling && now.Sampling,
		Roots:       had.Roots && now.Roots,
		Env:         envWithin(had.Env, now.Env),
		Commands:    commandsWithin(had.Commands, now.Commands),
		ArgSecrets:  common(had.ArgSecrets, now.ArgSecrets),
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

// commandsWithin returns the commands that both lists grant. A command whose argv has changed is dropped, since
// neither form is known to be the narrower.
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

// patternsWithin intersects two lists of tool name patterns. It keeps each pattern of either list that some
// pattern of the other list covers, so that an edit which widens a tools grant takes nothing away from the running
// package.
func patternsWithin(had, now []string) (both []string) {
	keep := func(these, others []string) {
		for _, p := range these {
			// A pattern with ? does not cover one with *: the ? would match the * as a single character, while
			// the * stands for many.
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

// rootsWithin returns the workspace roots that both lists grant. It stops at the first root that is gone, since
// a package names roots by position, and its paths must not come to mean files in another root.
func rootsWithin(had, now []composition.WorkspaceGrant) (roots []composition.WorkspaceGrant) {
	for i, root := range had {
		// The workspace grant at the same position in the new list is tried first, since one folder may be granted
		// twice on different terms, such as once to read and once to write.
		if i >= len(now) || now[i].Path != root.Path {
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
			// An http grant that the edit left unchanged is kept as it is. Otherwise two grants for one host would
			// be intersected with each other, and the binding would be closed as if its grant had changed.
			hosts = append(hosts, g)
			continue
		}
		for _, still := range now {
			if !egress.Covers(still.Host, g.Host) || still.CAFile != g.CAFile || !reflect.DeepEqual(still.Headers, g.Headers) {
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
