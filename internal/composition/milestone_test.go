package composition

import (
	"strings"
	"testing"
)

func TestWarningsOfMilestonesAndSubagents(t *testing.T) {
	m := newManifest(t, "a", `"tools": [
		{"name": "look", "inputSchema": {"type": "object", "properties": {"at": {}}}},
		{"name": "ship", "inputSchema": {"type": "object", "properties": {"to": {}}}}]`)
	phases := func(list string) string { return "agent: {milestones: {phases: [" + list + "]}}" }
	for file, want := range map[string]string{
		phases("{id: a, verifier: {tool: look}, unlocks: [ship]}, {id: b, requiredEvidence: [ship]}"): "",
		phases(`{id: a, requiredEvidence: ["*"], unlocks: [ship]}`):                                   "",
		phases("{id: a, verifier: {human: true}, unlocks: [shipp]}"):                                  `matches no tool (did you mean "ship"?)`,
		phases("{id: a, requiredEvidence: [spawn_agent]}"):                                            `"spawn_agent" in requiredEvidence of the phase a at`,
		phases("{id: a, verifier: {tool: x}}"):                                                        `"x" in verifier of the phase a at`,
		phases("{id: a, verifier: {tool: ship}, unlocks: [ship]}"):                                    "until the phase a has passed, so a can never pass",
		phases("{id: a, requiredEvidence: [ship]}, {id: b, verifier: {human: true}, unlocks: [s*]}"):  "until the phase b has passed, so a can never pass",

		"agent: {milestones: {policy: auto_pass, phases: [{id: a, verifier: {tool: ship}, unlocks: [ship]}]}}":              "",
		"agent: {subagents: {s: {tools: [look, x]}}}":                                                                       `"x" in agent.subagents.s.tools matches no tool`,
		"agent: {subagents: {s: {tools: [look], milestones: {phases: [{id: a, requiredEvidence: [ship]}]}}}}":               "matches no tool of the sub-agent s",
		"agent: {subagents: {s: {tools: [spawn_agent]}}}\npolicy: {rules: [{tool: spawn_agent, action: ask}]}":              "",
		"agent: {subagents: {s: {}}}\npolicy: {rules: [{tool: s*, action: allow, args: {properties: {goal: {const: x}}}}]}": "",
	} {
		got := planOf(t, "  - source: ./a\n"+file+"\n", m).Warnings
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0].Message, want)) {
			t.Errorf("%s\ngives %v, want %q", file, got, want)
		}
	}
}

func TestPhasesThatAreRefused(t *testing.T) {
	for phases, want := range map[string]string{
		"{id: a}":                                   "nothing could fail the phase",
		"{id: a, verifier: {model: true}}":          "give it criteria",
		"{id: a, verifier: {tool: x, human: true}}": "write one of",
		"{id: a, verifier: {tool: x}}, {id: a, verifier: {tool: x}}": "two phases named",
	} {
		_, err := Parse("frockhost.yaml", []byte("version: 1\npackages: []\nagent: {milestones: {phases: ["+phases+"]}}\n"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", phases, err, want)
		}
	}
}
