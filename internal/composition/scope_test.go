package composition

import (
	"testing"

	"github.com/frockhost/frockhost/manifest"
)

func TestScopeAndProcessesAreAServersAndTheirDefaultsChangeNoID(t *testing.T) {
	plan := func(kind manifest.RuntimeKind, setting string) *Plan {
		m := newManifest(t, "a", tools("t"))
		if kind == manifest.RuntimeMCP {
			m.Runtime = manifest.Runtime{Kind: kind, Command: []string{"server"}}
		}
		return mustParse(t, "{version: 1, packages: [{source: a, "+setting+"}]}").Plan([]Code{{Source: "./a", Manifest: m}})
	}
	for setting, isDefault := range map[string]bool{
		"scope: session": true, "limits: {processes: 16}": true,
		"scope: principal": false, "scope: host": false, "limits: {processes: 2}": false,
	} {
		server := plan(manifest.RuntimeMCP, setting)
		if len(server.Problems) > 0 || (server.ID == plan(manifest.RuntimeMCP, "").ID) != isDefault {
			t.Errorf("%s: a server has the wrong id, or the problems %v", setting, server.Problems)
		}
		if problems := plan(manifest.RuntimeGo, setting).Problems; (len(problems) == 0) != isDefault {
			t.Errorf("%s: a plugin has the problems %v", setting, problems)
		}
	}
}
