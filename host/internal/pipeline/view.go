package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A View is the tools that one caller may call. A nested call gets a view that is narrowed from its
// maker's, so no chain of calls leads to a tool that the first caller could not call.
//
// A View does not change, and is safe for concurrent use.
type View struct {
	tools  []*Tool
	byName map[string]*Tool
	key    string // A digest of the tools' names.
	wider  *View  // The view that this one was narrowed from, or nil.
	why    string // What a caller is told about a tool that only the wider view has.

	derived sync.Map // Narrowed views by their reason, so that every call need not make them again.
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

// Tools returns the view's tools, in order. Do not modify the slice.
func (v *View) Tools() []*Tool { return v.tools }

// Tool returns the tool of that name, or nil.
func (v *View) Tool(name string) *Tool { return v.byName[name] }

// lookBeyond finds a tool in v or in the views that v was narrowed from. If v lacks the tool, why says so
// in words for the caller.
func (v *View) lookBeyond(name string) (_ *Tool, why string) {
	for ; v != nil; v = v.wider {
		if t := v.Tool(name); t != nil {
			return t, why
		}
		why = v.why
	}
	return nil, ""
}

func (v *View) names() []string {
	names := make([]string, len(v.tools))
	for i, t := range v.tools {
		names[i] = t.Name
	}
	return names
}

// With returns a view of the tools of v and one more.
func (v *View) With(t *Tool) (*View, error) {
	more, err := NewView(append(slices.Clip(v.tools), t))
	if err != nil {
		return nil, err
	}
	more.wider, more.why = v.wider, v.why
	return more, nil
}

// Narrow returns a view of the tools of v that keep accepts. A call to any other is denied, with why as the reason.
func (v *View) Narrow(why string, keep func(*Tool) bool) *View {
	kept := slices.DeleteFunc(slices.Clone(v.tools), func(t *Tool) bool { return !keep(t) })
	if len(kept) == len(v.tools) {
		return v
	}
	narrow := viewOf(kept)
	narrow.wider, narrow.why = v, why
	return narrow
}

// narrowOnce is Narrow with a cache. Calls that give the same reason must give the same test.
func (v *View) narrowOnce(why string, keep func(*Tool) bool) *View {
	narrow, ok := v.derived.Load(why)
	if !ok {
		narrow, _ = v.derived.LoadOrStore(why, v.Narrow(why, keep))
	}
	return narrow.(*View)
}

// Matching returns the tools of v that a tools grant of patterns reaches.
func (v *View) Matching(patterns []string) *View {
	return v.narrowOnce("it is beyond the caller's tools grant: "+strings.Join(patterns, ", "),
		func(t *Tool) bool { return composition.MatchesAny(patterns, t.Name) })
}

// Without returns v less the tools that match patterns. A call to one of those is denied, with why as the reason.
func (v *View) Without(patterns []string, why string) *View {
	return v.narrowOnce(why+" ("+strings.Join(patterns, ", ")+")", func(t *Tool) bool { return !composition.MatchesAny(patterns, t.Name) })
}

// Admitting returns the tools of v that admit a run of this type and, for a sub-agent, this role.
func (v *View) Admitting(runType, role string) *View {
	why := "it does not admit " + runType + " runs"
	if role != "" {
		why += " in the role " + role
	}
	return v.narrowOnce(why, func(t *Tool) bool {
		a := t.Admission
		return a == nil || (a.RunTypes == nil || slices.Contains(a.RunTypes, runType)) &&
			(a.SubagentRoles == nil || runType != caller.Subagent || slices.Contains(a.SubagentRoles, role))
	})
}

// Hiding returns v less the named tools, which agent/tool-exposure hooks have hidden.
func (v *View) Hiding(names []string) *View {
	if len(names) == 0 {
		return v
	}
	hidden := make(map[string]bool, len(names))
	for _, name := range names {
		hidden[name] = true
	}
	return v.Narrow("a hook has hidden it", func(t *Tool) bool { return !hidden[t.Name] })
}
