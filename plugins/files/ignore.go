package files

import (
	"path"
	"regexp"
	"slices"

	"github.com/git-pkgs/gitignore"

	"github.com/frockhost/frockhost/internal/needle"
	"github.com/frockhost/frockhost/sdk"
)

// ignoreRules are git's rules for the entries of one folder. The zero value ignores nothing.
type ignoreRules struct {
	files   []ignoreFile // The files go from the outermost folder inwards, so that inner rules win.
	matcher *gitignore.Matcher
}

type ignoreFile struct {
	dir  string
	text []byte
}

func (r ignoreRules) ignores(name string, isDir bool) bool {
	return r.matcher != nil && r.matcher.MatchPath(name, isDir)
}

// enter returns the ignore rules that apply in dir, given the parent folder's rules r and dir's listing.
// An ignore file that cannot be read is skipped, which only makes the search wider.
func (r ignoreRules) enter(w *sdk.WorkspaceFS, dir string, found folder) ignoreRules {
	var names []string
	if isRepository(found) { // A repository inside another repository inherits no rules.
		r, names = ignoreRules{}, []string{".git/info/exclude"}
	}
	if mode, ok := found.find(".gitignore"); ok && mode.IsRegular() {
		names = append(names, ".gitignore")
	}
	if names == nil {
		return r
	}
	inner := ignoreRules{files: slices.Clone(r.files), matcher: gitignore.New("")}
	for _, name := range names {
		text, _ := w.ReadFile(path.Join(dir, name))
		inner.files = append(inner.files, ignoreFile{dir, text})
	}
	for _, file := range inner.files {
		if file.dir == "." {
			file.dir = ""
		}
		inner.matcher.AddPatterns(file.text, file.dir)
	}
	return inner
}

func isRepository(f folder) bool {
	_, found := f.find(".git")
	return found
}

var likeRoot = regexp.MustCompile(`^@[0-9]+$`)

// rulesAbove returns the rules that dir inherits from the folders between it and its root. A folder that
// is itself ignored inherits none, since a caller who names it wants it searched.
func (k *walk) rulesAbove(dir string) ignoreRules {
	parent := path.Dir(dir)
	if parent == dir || likeRoot.MatchString(dir) {
		return ignoreRules{}
	}
	found, err := readFolder(k.ctx, parent, needle.Set{}, k.out)
	if err != nil { // For an absolute path, the climb ends at the first folder outside the workspace.
		return ignoreRules{}
	}
	var rules ignoreRules
	if !isRepository(found) {
		rules = k.rulesAbove(parent)
	}
	rules = rules.enter(sdk.Workspace(k.ctx), parent, found)
	if rules.ignores(dir, true) {
		return ignoreRules{}
	}
	return rules
}
