package pipeline

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/search"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// This file joins package search to the pipeline. find_tools is in no view: every outermost caller has it, and it
// searches the view that it is called with. So whatever narrows a view also narrows the search. The call is logged
// and passes the hooks like any other. But it stands in for a list of tools, so policy does not judge it.

// A search returns its best maxFound tools whole, and the names of the next maxMore. A name costs a few tokens, and
// often shows a model the tool that the ranking has missed.
const (
	maxFound = 5
	maxMore  = 25
)

const undeclared = "\n// Scripts can also call, as tools.NAME(input), the tools that find_tools returns with inScripts: true."

// finder returns the tool find_tools.
var finder = sync.OnceValue(func() *Tool {
	tool, err := NewTool(search.FindTool(nil), findExecutor{})
	if err != nil {
		panic(err) // The name and the schema are constants.
	}
	return tool
})

// ListingOf returns the listing that applies to a caller with view, from which hidden tools have been taken.
func (p *Pipeline) ListingOf(view *View) composition.Listing {
	if p.Listing.Limit == 0 || len(view.tools) <= p.Listing.Limit {
		return p.Listing
	}
	return p.Listing.For(len(view.Listable()))
}

// Resolve returns the tool that an outermost call by this name reaches in view, or nil.
func (p *Pipeline) Resolve(view *View, name string) *Tool {
	switch {
	case !p.ListingOf(view).Reserves(name):
		return view.Tool(name)
	case name == composition.FindTool:
		return finder()
	}
	return nil
}

// refuseEnvelope returns the result of a call to call_tool that stands for no other call.
func (c *Call) refuseEnvelope() *sdk.Result {
	return sdk.ErrorResult(sdk.KindRecoverable, `invalid arguments for %s: %v. Give {"name": "TOOL", "arguments": {...}}`,
		c.req.Name, search.Malformed(c.req.Arguments))
}

// List returns what a model is shown of exposed, which holds tools of view as [Pipeline.Expose] returns them.
func (p *Pipeline) List(ctx context.Context, by caller.Caller, view *View, exposed []sdk.Tool) []sdk.Tool {
	searches := p.Listing.For(len(exposed)).Search
	if !searches && len(p.Hooks[waterfall.ToolExposure.Name]) == 0 {
		return view.Listed()
	} else if !searches {
		return view.Declared(exposed)
	}
	candidates := p.candidates(ctx, by, view, exposed)
	listed := view.Declared(p.alwaysListed(view, candidates))
	for i, t := range listed {
		if view.Tool(t.Name).Script {
			listed[i].Description += undeclared
		}
	}
	return append(listed, search.FindTool(candidates), search.CallTool())
}

// alwaysListed returns the candidates that a listing with search shows beside its own two tools. If they are too many,
// the last of them are left to the search.
func (p *Pipeline) alwaysListed(view *View, candidates []search.Candidate) (listed []sdk.Tool) {
	// A user who has not asked for search could not know to put the host's own tools, such as spawn_agent, in a pattern.
	hostsToo := !p.Listing.Search
	for _, c := range candidates {
		if view.Tool(c.Name).Script || hostsToo && c.Package == "" || composition.MatchesAny(p.Listing.Always, c.Name) {
			listed = append(listed, c.Tool)
		}
	}
	for i := len(listed) - 1; i >= 0 && p.Listing.Limit > 0 && len(listed)+2 > p.Listing.Limit; i-- {
		if !view.Tool(listed[i].Name).Script {
			listed = slices.Delete(listed, i, i+1)
		}
	}
	return listed
}

// candidates returns those of the exposed tools that some call could get past the policy.
func (p *Pipeline) candidates(ctx context.Context, by caller.Caller, view *View, exposed []sdk.Tool) (found []search.Candidate) {
	for _, t := range exposed {
		if t.Name != composition.FindTool && t.Name != composition.CallTool && !p.Policy.Forbids(ctx, by, t.Name) {
			known := view.Tool(t.Name)
			found = append(found, search.Candidate{Tool: t, Package: known.Package, About: known.About})
		}
	}
	return found
}

// findExecutor is the [Executor] of find_tools.
type findExecutor struct{}

// findings are the result of find_tools.
type findings struct {
	Tools []match  `json:"tools"`
	More  []string `json:"more,omitempty"`
	Note  string   `json:"note,omitempty"`
}

// A match is a tool as find_tools returns it. Only a script has a use for the output schema.
type match struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	ReadOnly     bool            `json:"readOnly,omitzero"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	InScripts    bool            `json:"inScripts,omitzero"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
}

// Execute searches the caller's view. It asks the agent/tool-exposure hooks afresh, since the log keeps which tools
// they hid but not how they worded the others, and a resumed run must not show the original wording.
func (findExecutor) Execute(ctx context.Context, call *wire.ToolCall) (*sdk.Result, error) {
	var in struct {
		Query string `json:"query"`
	}
	if err := json.Unmarshal(call.GetArguments(), &in); err != nil {
		return nil, err
	}
	c := binding.CallOf(ctx).Run.(*scope).owner
	p, by, view := c.pipeline, c.req.Caller, c.req.View
	exposed, _, err := p.Expose(ctx, by, view)
	if err != nil {
		return stopped(err, c.req.Name+" did not finish"), nil
	}
	candidates := p.candidates(ctx, by, view, exposed)
	var reach []string
	for _, t := range candidates {
		reach = append(reach, view.Tool(t.Name).Reach...)
	}
	// The tool that runs scripts is always listed, and its long description would match almost any query.
	candidates = slices.DeleteFunc(candidates, func(t search.Candidate) bool { return view.Tool(t.Name).Script })

	content, err := text.JSON(findingsOf(search.Rank(candidates, in.Query), reach))
	return &sdk.Result{Content: string(content), IsJSON: true}, err
}

// findingsOf returns the result of a search that found ranked. reach holds patterns of the tools that scripts may call.
func findingsOf(ranked []search.Candidate, reach []string) findings {
	out := findings{Tools: []match{}}
	for i, t := range ranked[:min(len(ranked), maxFound+maxMore)] {
		if i >= maxFound {
			out.More, out.Note = append(out.More, t.Name), "For the schema of a tool in more, search for its name."
			continue
		}
		m := match{Name: t.Name, Description: t.Description, ReadOnly: t.ReadOnly, InputSchema: t.InputSchema}
		if composition.MatchesAny(reach, t.Name) {
			m.InScripts, m.OutputSchema = true, t.OutputSchema
		}
		out.Tools = append(out.Tools, m)
	}
	if len(ranked) == 0 {
		out.Note = "No tool matches any of these words. Try others, in the language of the tools' descriptions."
	}
	return out
}
