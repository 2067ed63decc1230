package edit

import (
	"fmt"

	"github.com/frockhost/frockhost/internal/composition"
)

// Choose sets which tools a listed server registers and which clients share its process, and returns its entry. Nil tools
// and the default scope leave those fields as they are. An empty list is written, since it chooses no tool.
func (d *Document) Choose(source string, tools []string, scope composition.Scope) (composition.Member, error) {
	i, err := d.index(source)
	if err != nil {
		return composition.Member{}, err
	}
	err = d.change(fmt.Sprintf("give %s the tools %q and the scope %q", source, tools, scope), func(next *draft) (err error) {
		if tools != nil {
			err = next.set(packagesPath.item(i).key("tools"), list(stringItems(tools)...))
		}
		if err == nil && scope != composition.ScopeSession {
			err = next.merge(packagesPath.item(i).key("scope"), word(string(scope)))
		}
		return err
	})
	if err != nil {
		return composition.Member{}, err
	}
	return d.file.Members()[i], nil
}
