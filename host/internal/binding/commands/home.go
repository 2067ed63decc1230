package commands

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/subpath"
	"github.com/frockhost/frockhost/manifest"
)

// enterHome returns the package's private home, which stays until leave is called. A worktree has homes
// of its own, which go with it, so nothing that a sub-agent leaves in a cache or a start-up file reaches
// its parent.
//
// Programs look for ~/go/pkg/mod in $HOME, so each path of the user's home that a command may read has
// a link at the same place in this one. Another set of links makes another home: a stale link, or a
// folder in a new one's way, would break the program that looks there.
func enterHome(ctx context.Context, env *binding.Env, isolation binding.Isolation) (home string, leave func(), err error) {
	base := env.StateDir
	if isolation.Tree != nil {
		base = isolation.Tree.Scratch()
	}
	user, _ := os.UserHomeDir() // without one, there is nothing to link
	links, name := readWithin(user, env.Package.Grants.Commands), env.Owner()
	if len(links) > 0 {
		name += "-" + strings.TrimPrefix(string(manifest.Sum(fmt.Appendf(nil, "%q %q", user, links))), "sha256:")[:8]
	}
	home = filepath.Join(base, homesFolder, name)
	if leave, err = occupy(ctx, home); err != nil {
		return "", nil, err
	}
	if err := furnish(home, user, links); err != nil {
		leave()
		return "", nil, err
	}
	return home, leave, nil
}

// furnish makes home, with links to those paths of the user's.
func furnish(home, user string, links []string) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(home, 0o700); err != nil { // a command may have shut itself out
		return err
	}
	root, err := os.OpenRoot(home) // commands write here, so no link of theirs may lead the host outside
	if err != nil {
		return err
	}
	defer root.Close()
	for _, link := range links {
		// It is there already, or a command has put something else there, which is its own affair.
		if root.MkdirAll(filepath.Dir(link), 0o700) == nil {
			_ = root.Symlink(filepath.Join(user, link), link)
		}
	}
	return nil
}

// readWithin returns the existing paths below dir that commands may read: relative, and parents first.
func readWithin(dir string, commands []composition.Command) (names []string) {
	for _, c := range commands {
		for _, path := range c.Read {
			rel, ok := subpath.Below(dir, path)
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
