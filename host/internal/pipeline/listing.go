package pipeline

import (
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/internal/declare"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/sdk"
)

// A listing is what a view remembers of how its tools are shown.
type listing struct {
	once       sync.Once
	tools      []sdk.Tool
	signatures sync.Map // of declare.Signature, by tool name
}

// Listed returns the view's tools, in order, as a caller is shown them: the description of one that
// runs scripts ends with declarations of those that its scripts can reach.
func (v *View) Listed() []sdk.Tool {
	v.listing.once.Do(func() {
		for _, t := range v.tools {
			v.listing.tools = append(v.listing.tools, t.Tool)
		}
		v.addDeclarations(v.listing.tools)
	})
	return slices.Clone(v.listing.tools)
}

// addDeclarations edits shown, which is some of v's tools. It declares only those, in the words that
// they have there, so a script's author learns nothing that a hook has hidden or reworded.
func (v *View) addDeclarations(shown []sdk.Tool) {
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
}

func (v *View) signature(t sdk.Tool) declare.Signature {
	s, ok := v.listing.signatures.Load(t.Name)
	if !ok {
		s = declare.NewSignature(t.Name, t.InputSchema, t.OutputSchema)
		v.listing.signatures.Store(t.Name, s)
	}
	return s.(declare.Signature)
}
