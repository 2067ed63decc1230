package composition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/manifest"
)

func TestAPlanKnowsAllThatAServerOffers(t *testing.T) {
	server := func(id string, members ...string) *manifest.Manifest {
		m, err := manifest.Parse(manifest.FileName, fmt.Appendf(nil,
			`{"schemaVersion": 2, "id": %q, "version": "1.0.0", "runtime": {"kind": "mcp", "command": ["a"]}, %s}`, id, strings.Join(members, ", ")))
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	const (
		two     = "- source: ./a\n- source: ./b\n"
		content = `"mcp": {"resources": true, "prompts": [{"name": "review"}]}`
		broken  = `"tools": [{"name": "find", "inputSchema": {"type": "object", "required": true}}]`
	)
	a, finder := server("a", content), server("b", tools("find"))
	for _, tc := range []struct {
		packages         string
		first, second    *manifest.Manifest
		problem, warning string
	}{
		{two, a, server("b", content), `duplicate prompt name "review": both a and b have it`, ""},
		{two + "  prefix: b_\n", a, server("b", content), "", ""},
		{two + "  tools: [b__resource]\n  limits: {deadlines: {b__resource: 1s}}\n", a, server("b", content), "", ""},
		{two, a, server("b", tools("a__resource")), `duplicate tool name "a__resource"`, ""},
		{two, server("b", tools("a__prompt")), a, "prefix: b_", ""},
		{two, server("a", content, tools("a__prompt")), finder, "the name that the host gives", ""},
		{two + "policy: {rules: [{tool: a__prompt, action: deny}, {tool: a__resource, args: {properties: {uri: {}}}, action: allow}]}", a, finder, "", ""},
		{two + "policy: {rules: [{tool: a__resource, args: {properties: {url: {}}}, action: allow}]}", a, finder, "", `restricts the argument "url"`},
		{two + "policy: {rules: [{tool: b__resource, action: deny}]}", a, finder, "", "matches no tool"},
		{two, server("a", broken), finder, "", `tool "find" is left out`},
	} {
		plan := planOf(t, tc.packages, tc.first, tc.second)
		for _, found := range []struct {
			got  []Problem
			want string
		}{{plan.Problems, tc.problem}, {plan.Warnings, tc.warning}} {
			if len(found.got) != min(1, len(found.want)) || !strings.Contains(fmt.Sprint(found.got), found.want) {
				t.Errorf("%s: got %v, want %q", tc.packages, found.got, found.want)
			}
		}
	}
}
