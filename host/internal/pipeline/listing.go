package pipeline

import (
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/internal/declare"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/sdk"
)

// A listing caches a view's tools as they are shown to a caller.
type listing struct {
	once       sync.Once
	tools      []sdk.Tool
	signatures sync.Map // Maps a tool's name to its declare.Signature.
}

// Listed returns the view's tools, in order, as a caller is shown them. The description of the tool that runs scripts
// ends with declarations of the tools that scripts can call.
func (v *View) Listed() []sdk.Tool {
	v.listing.once.Do(func() {
		v.listing.tools = v.Declared(v.Listable())
	})
	return slices.Clone(v.listing.tools)
}

// Listable returns those of the view's tools that a list may show, as their packages describe them.
func (v *View) Listable() []sdk.Tool {
	tools := make([]sdk.Tool, 0, len(v.tools))
	for _, t := range v.tools {
		if !t.Unlisted {
			tools = append(tools, t.Tool)
		}
	}
	return tools
}

// Declared returns a copy of shown, which holds some of v's tools, with declarations appended to the script tool.
// Only the tools in shown are declared, with their wording there, so a script's author learns nothing that a hook has
// hidden or reworded.
func (v *View) Declared(shown []sdk.Tool) []sdk.Tool {
	shown = slices.Clone(shown)
	for i := range shown {
		runner := v.Tool(shown[i].Name)
		if !runner.Script {
			continue
		}
		var reached []declare.Tool
		for _, t := range shown {
			if t.Name != runner.Name && composition.MatchesAny(runner.Reach, t.Name) {
				reached = append(reached, declare.Tool{Signature: v.signature(t), Description: t.Description})
			}
		}
		shown[i].Description += "\n\n" + declare.Tools(reached)
	}
	return shown
}

func (v *View) signature(t sdk.Tool) declare.Signature {
	s, ok := v.listing.signatures.Load(t.Name)
	if !ok {
		s = declare.NewSignature(t.Name, t.InputSchema, t.OutputSchema)
		v.listing.signatures.Store(t.Name, s)
	}
	return s.(declare.Signature)
}
