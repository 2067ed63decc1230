package commands

import (
	"context"
	"os"
	"slices"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// enterHome returns the private home folder of the package's commands, which is safe from removal until leave is
// called. A sub-agent's worktree has home folders of its own that are deleted with it, so nothing that the
// sub-agent leaves in a cache or a start-up file reaches its parent.
//
// Programs look in $HOME for paths such as go/pkg/mod. So for each path in the user's home that a command may
// read, the private home has a link at the same place.
func enterHome(ctx context.Context, env *binding.Env, isolation caller.Isolation) (path string, leave func(), err error) {
	base := env.Homes
	if isolation.Tree != nil {
		base = isolation.Tree.Scratch()
	}
	h, err := program.CommandsHome(base, env.Owner.Key())
	if err != nil {
		return "", nil, err
	}
	leave, err = h.Enter(ctx)
	if err != nil {
		return "", nil, err
	}
	// If the user has no home folder, there is nothing to link.
	user, _ := os.UserHomeDir()
	if err := h.Link(user, readWithin(user, env.Package.Grants.Commands)); err != nil {
		leave()
		return "", nil, err
	}
	return h.Path, leave, nil
}

// readWithin returns the existing paths below dir that the commands may read. The paths are relative to dir,
// and parents come first.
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
