package commands

import (
	"context"
	"os"
	"slices"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/home"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// enterHome returns the package's private home, which stays until leave is called. A worktree has homes
// of its own, which go with it, so nothing that a sub-agent leaves in a cache or a start-up file reaches
// its parent.
//
// Programs look for ~/go/pkg/mod in $HOME, so each path of the user's home that a command may read has
// a link at the same place in this one.
func enterHome(ctx context.Context, env *binding.Env, isolation binding.Isolation) (path string, leave func(), err error) {
	base := env.Homes
	if isolation.Tree != nil {
		base = isolation.Tree.Scratch()
	}
	h, err := home.OfCommands(base, env.Owner.Key())
	if err != nil {
		return "", nil, err
	}
	if leave, err = h.Enter(ctx); err != nil {
		return "", nil, err
	}
	user, _ := os.UserHomeDir() // without one, there is nothing to link
	if err := h.Link(user, readWithin(user, env.Package.Grants.Commands)); err != nil {
		leave()
		return "", nil, err
	}
	return h.Path, leave, nil
}

// readWithin returns the existing paths below dir that commands may read: relative, and parents first.
func readWithin(dir string, commands []composition.Command) (names []string) {
	for _, c := range commands {
		for _, path := range c.Read {
			rel, ok := hostfs.Below(dir, path)
			if !ok || rel == "." {
				continue
			}
			if _, err := os.Stat(path); err == nil {
				names = append(names, rel)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
