package composition

import (
	"strings"
	"testing"
)

func TestSubagentsReadEveryField(t *testing.T) {
	f := mustParse(t, `version: 1
agent:
  subagents:
    scout: {description: Looks., role: explore, tools: ["read_*"], isolation: read_only, inherit: full, system: Look., maxSteps: 4}
    plain: {}
    bare: {tools: []}
`)
	all := f.Agent().Subagents
	equal(t, all, []Subagent{
		{Name: "scout", Description: "Looks.", Role: "explore", Tools: []string{"read_*"}, Isolation: IsolationReadOnly, Inherit: InheritFull, System: "Look.", MaxSteps: 4},
		{Name: "plain", Role: "custom", Isolation: IsolationShared, Inherit: InheritSystem},
		{Name: "bare", Role: "custom", Tools: []string{}, Isolation: IsolationShared, Inherit: InheritSystem},
	})
	if all[1].Tools != nil || all[2].Tools == nil {
		t.Errorf("no filter is %#v, and an empty one %#v", all[1].Tools, all[2].Tools)
	}
}

// Commenting out the last of a sub-agent's tool patterns must not give the sub-agent every tool.
func TestAnEmptiedToolFilterKeepsNone(t *testing.T) {
	f, err := Parse(FileName, []byte("version: 1\nagent:\n  subagents:\n    kid:\n      tools:\n      # - read\n"))
	if err != nil {
		t.Fatal(err)
	}
	if tools := f.Agent().Subagents[0].Tools; tools == nil || len(tools) > 0 {
		t.Errorf("the filter is %#v", tools)
	}
}

func TestSubagentFaults(t *testing.T) {
	for subagents, want := range map[string]string{
		"{a: {isolation: remote}}":   "2:36: agent.subagents.a.isolation: remote isolation needs a second host",
		"{a: {isolation: readonly}}": "is not one of shared, read_only, worktree",
		"{a: {role: boss}}":          "is not one of explore, plan",
		"{a: {inherit: all}}":        "is not one of none, system_only, full",
		"{a: {maxSteps: 0}}":         "is not a whole number",
		"{a: {tool: [x]}}":           `did you mean "tools"`,
		"{a b: {}}":                  "a letter and up to 63",
		"[a]":                        "expected a mapping",
	} {
		_, err := Parse(FileName, []byte("version: 1\nagent: {subagents: "+subagents+"}"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", subagents, err, want)
		}
	}
}
