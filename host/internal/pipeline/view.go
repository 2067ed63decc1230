package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A View is the tools that one caller may call. Views only ever narrow, and a call made by a call gets
// one narrowed from its maker's, so no path leads to a tool that the first caller could not call.
//
// A View does not change, and is safe for concurrent use.
type View struct {
	tools  []*Tool
	byName map[string]*Tool
	key    string
	wider  *View  // what it was narrowed from, or nil
	why    string // why the tools that only wider has are out of reach

	derived sync.Map // of *View, for the narrowings that every call would otherwise repeat
	listing listing
}

// NewView returns a view of all of tools, whose names must differ.
func NewView(tools []*Tool) (*View, error) {
	v := viewOf(tools)
	for _, t := range tools {
		if v.byName[t.Name] != t {
			return nil, fmt.Errorf("there are two tools named %q; rename one, or give its package a prefix", t.Name)
		}
	}
	return v, nil
}

func viewOf(tools []*Tool) *View {
	v := &View{tools: tools, byName: make(map[string]*Tool, len(tools))}
	for _, t := range tools {
		v.byName[t.Name] = t
	}
	v.key = string(manifest.Sum([]byte(strings.Join(v.names(), " "))))
	return v
}

// Tools returns the view's tools, in order. Do not modify it.
func (v *View) Tools() []*Tool { return v.tools }

// Tool returns the tool of that name, or nil.
func (v *View) Tool(name string) *Tool { return v.byName[name] }

func (v *View) names() []string {
	names := make([]string, len(v.tools))
	for i, t := range v.tools {
		names[i] = t.Name
	}
	return names
}

// Narrow returns the tools of v that keep accepts. why is what a caller of any other is told.
func (v *View) Narrow(why string, keep func(*Tool) bool) *View {
	kept := slices.DeleteFunc(slices.Clone(v.tools), func(t *Tool) bool { return !keep(t) })
	if len(kept) == len(v.tools) {
		return v
	}
	narrow := viewOf(kept)
	narrow.wider, narrow.why = v, why
	return narrow
}

// remember is Narrow for a keep that why determines.
func (v *View) remember(why string, keep func(*Tool) bool) *View {
	narrow, ok := v.derived.Load(why)
	if !ok {
		narrow, _ = v.derived.LoadOrStore(why, v.Narrow(why, keep))
	}
	return narrow.(*View)
}

// Matching returns the tools of v that a tools grant of patterns reaches.
func (v *View) Matching(patterns []string) *View {
	return v.remember("it is beyond the caller's tools grant: "+strings.Join(patterns, ", "),
		func(t *Tool) bool { return composition.MatchesAny(patterns, t.Name) })
}

// Admitting returns the tools of v that admit a run of this type and, for a sub-agent, this role.
func (v *View) Admitting(runType, role string) *View {
	why := "it does not admit " + runType + " runs"
	if role != "" {
		why += " in the role " + role
	}
	return v.remember(why, func(t *Tool) bool {
		a := t.Admission
		return a == nil || (a.RunTypes == nil || slices.Contains(a.RunTypes, runType)) &&
			(a.SubagentRoles == nil || runType != "subagent" || slices.Contains(a.SubagentRoles, role))
	})
}

// maxDepth ends tools and hooks that call each other, however large their budget.
const maxDepth = 8

// admit finds the call's tool and returns nil, or returns the result that the call gets instead.
func (c *call) admit() *sdk.Result {
	if c.tool = c.View.Tool(c.Name); c.tool == nil {
		for v := c.View; v.wider != nil; v = v.wider {
			if v.wider.Tool(c.Name) != nil {
				return c.deny("admission", v.why)
			}
		}
		return sdk.ErrorResult(sdk.KindRecoverable, "there is no tool named %.80q%s", c.callerMasker().Mask(c.Name), suggest.Hint(c.Name, c.View.names()))
	}
	switch from := c.from; {
	case from == nil:
		c.budget = &binding.Budget{Limit: c.tool.SubRequests}
	case from.depth+1 >= maxDepth:
		return c.deny("admission", fmt.Sprintf("calls are nested %d deep; tools or hooks may be calling each other", maxDepth))
	case from.call.ReadOnly && !c.tool.ReadOnly:
		return c.deny("admission", "it has effects, and its caller is read-only")
	default:
		c.budget = from.call.Budget
	}
	return nil
}
