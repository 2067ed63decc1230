package binding

import (
	"flag"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/internal/composition"
)

func some[T comparable](t *rapid.T, of ...T) []T {
	return rapid.SliceOfDistinct(rapid.SampledFrom(of), rapid.ID).Draw(t, "some")
}

var anyGrants = rapid.Custom(func(t *rapid.T) composition.Grants {
	flip := func() bool { return rapid.Bool().Draw(t, "flip") }
	g := composition.Grants{
		TCP: some(t, "a:1", "a:2"), Secrets: some(t, "x", "y"), Tools: some(t, "*", "a*", "ab", "b?"),
		Store: flip(), Model: flip(), Notify: flip(), Schedule: flip(),
	}
	for _, path := range some(t, "/a", "/b", "/c") {
		g.Workspace = append(g.Workspace, composition.WorkspaceGrant{
			Path: path, Write: flip(), Exclude: some(t, "env", "key"), Include: some(t, ".env", ".env.local"), Direct: flip(),
		})
	}
	for _, host := range append(some(t, "a", "b"), some(t, "a")...) {
		grant := composition.HTTPGrant{
			Host: host, Methods: append(some(t, "GET", "PUT"), "HEAD"),
			Addresses: some(t, netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fc00::/7")),
		}
		if flip() {
			grant.Headers = map[string]string{"Authorization": "${secret:x}"}
		}
		g.HTTP = append(g.HTTP, grant)
	}
	return g
})

// acts returns the set of all the single actions that g allows.
func acts(g composition.Grants) map[string]bool {
	all := map[string]bool{"store": g.Store, "model": g.Model, "notify": g.Notify, "schedule": g.Schedule}
	for _, name := range slices.Concat(g.TCP, g.Secrets) {
		all[name] = true
	}
	for _, tool := range []string{"a", "ab", "ba", "c"} {
		all["call "+tool] = composition.MatchesAny(g.Tools, tool)
	}
	for _, root := range g.Workspace {
		all["direct "+root.Path] = root.Direct
		for _, file := range root.Include {
			all["read "+root.Path+"/"+file] = true
		}
		for _, file := range []string{"env", "key", "txt"} {
			readable := !slices.Contains(root.Exclude, file)
			all["read "+root.Path+"/"+file], all["write "+root.Path+"/"+file] = readable, readable && root.Write
		}
	}
	for _, h := range g.HTTP {
		for _, method := range h.Methods {
			request := method + " " + h.Host + " " + h.Headers["Authorization"]
			all[request] = true
			for _, at := range h.Addresses {
				all[request+" at "+at.String()] = true
			}
		}
	}
	maps.DeleteFunc(all, func(_ string, allowed bool) bool { return !allowed })
	return all
}

func TestWithinNeverWidens(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		had, now := anyGrants.Draw(t, "had"), anyGrants.Draw(t, "now")
		before, given := acts(had), acts(now)
		left := within(had, now)
		for act := range acts(left) {
			if !before[act] || !given[act] {
				t.Errorf("%q is allowed; it was: %v, and the file gives it: %v", act, before[act], given[act])
			}
		}
		if len(left.Workspace) > 0 && left.Workspace[0].Path != had.Workspace[0].Path {
			t.Errorf("relative paths have moved to %s", left.Workspace[0].Path)
		}
		// A binding's service is closed when its grant no longer compares equal. So intersecting a set of grants
		// with itself must return exactly the same value.
		if same := within(had, had); !maps.Equal(acts(same), before) || len(same.HTTP) != len(had.HTTP) {
			t.Errorf("an unchanged file leaves %+v", same)
		}
	})
}
