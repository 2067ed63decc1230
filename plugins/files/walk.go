package files

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/frockhost/frockhost/internal/needle"
	"github.com/frockhost/frockhost/sdk"
)

// A walk visits the files below a folder, in the order of [before]. It notes in its report every file
// and folder that it skips, except .git.
type walk struct {
	ctx  context.Context // ctx is the context of the tool's call.
	out  *report
	top  string
	glob glob
	// from is the path at which an earlier call stopped, or "".
	from string
	// skipsIgnored leaves out what git ignores, and entersModules goes into node_modules.
	skipsIgnored, entersModules bool
	// modulesAre is the reason that the tool's output gives for skipping a node_modules folder.
	modulesAre omission
	// needles are strings of which a match must contain one. The host rules out files that hold none, and the walk
	// does not visit those files.
	needles needle.Set
	// visit is called for each file, and reports whether the walk should go on.
	visit func(name string, mode fs.FileMode) bool

	unchosen bool // unchosen says that the glob has left out a file or folder.
	cleared  bool // cleared says that the host has searched and ruled out a file that the walk would have visited.
}

// walkShare is the part of a call's time after which a walk stops. It is less than [scanShare], so that the
// files which a search has found are still read, and each call gets further than the last.
const walkShare = 0.6

func (k *walk) run() error {
	var rules ignoreRules
	if k.skipsIgnored {
		rules = k.rulesAbove(k.top)
	}
	err := k.descend(k.top, rules)
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

func (k *walk) descend(dir string, rules ignoreRules) error {
	found, err := readFolder(k.ctx, dir, k.needles, k.out)
	if err != nil && (dir == k.top || errors.Is(err, sdk.ErrUnavailable)) {
		return err
	} else if err != nil {
		k.out.omit(unreadable, dir+"/")
	}
	if k.skipsIgnored {
		rules = rules.enter(sdk.Workspace(k.ctx), dir, found)
	}
	k.noteCleared(dir, found.cleared, rules)
	for _, entry := range found.entries {
		name, isDir := join(dir, entry.name), entry.mode.IsDir()
		switch {
		case k.from != "" && before(name, k.from) && !strings.HasPrefix(orderKey(k.from), orderKey(name+"/")):
		case isDir && entry.name == ".git":
		case k.glob.rejects(k.top, name), !isDir && !k.glob.chooses(k.top, name):
			k.unchosen = true
		case isDir && entry.name == "node_modules" && !k.entersModules:
			k.out.omit(k.modulesAre, name+"/")
		case isDir && rules.ignores(name, true):
			k.out.omit(ignored, name+"/")
		case !isDir && rules.ignores(name, false):
			k.out.omit(ignored, name)
		case !isDir:
			if !k.visit(name, entry.mode) {
				return fs.SkipAll
			}
		case before(k.from, name) && k.out.late(walkShare):
			k.out.stop(outOfTime, position{name: name})
			return fs.SkipAll
		default:
			if err := k.descend(name, rules); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteCleared records whether any of the files that the host ruled out would have been visited. Such a file counts
// as searched when the result has to explain why nothing matched.
func (k *walk) noteCleared(dir string, names []string, rules ignoreRules) {
	for i := 0; i < len(names) && !k.cleared; i++ {
		name := join(dir, names[i])
		chosen := k.glob.chooses(k.top, name) && !k.glob.rejects(k.top, name)
		k.cleared, k.unchosen = chosen && !rules.ignores(name, false), k.unchosen || !chosen
	}
}

// before orders paths by their parts, as a walk meets them.
func before(a, b string) bool { return orderKey(a) < orderKey(b) }

func orderKey(name string) string {
	return strings.ReplaceAll(strings.TrimPrefix(name, "@1/"), "/", "\x00")
}

// join returns the path of an entry in dir. An entry of the first root with a name such as "@2" gets the prefix
// "@1/", or its path would name the second root.
func join(dir, name string) string {
	switch {
	case dir != ".":
		return strings.TrimSuffix(dir, "/") + "/" + name
	case likeRoot.MatchString(name):
		return path.Join("@1", name)
	}
	return name
}
