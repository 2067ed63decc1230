package advice

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// maxPath is the length of the longest path that advice repeats.
const maxPath = 400

const homeRemedy = "If it can be told where to keep its files, name a place in " + composition.HomeVariable + ", in its args or under env in its grants."

// isPlain reports whether a path can be printed, and means the same when it is written into a composition.
func isPlain(path string) bool {
	return path != "" && len(path) <= maxPath && utf8.ValidString(path) && !strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) }) &&
		!strings.Contains(path, "${") && !strings.Contains(filepath.ToSlash(path), `\`)
}

func (j *judge) onPath(r Refusal) verdict {
	switch {
	case j.holdsSecret(r.Path):
		return verdict{message: j.ID + " was refused a path that holds a secret. No grant is offered for that."}
	case !isPlain(r.Path):
		return verdict{}
	case r.InTree:
		return j.onOwnTree(r)
	case !filepath.IsAbs(r.Path):
		return verdict{}
	}
	if r.Shape == setting {
		return j.onSetting(r)
	}
	r.Path = j.respelt(r.Path)
	if i := j.innermostGrant(r.Path); i >= 0 {
		return j.insideGrant(r, j.member.Grants.Workspace[i])
	}
	return j.outsideGrants(r)
}

// respelt returns path as the composition would name it. A program names a file by its real path, which differs if the
// project or a granted folder is reached through a link.
func (j *judge) respelt(path string) string {
	dirs := []string{j.File.Dir()}
	for _, g := range j.member.Grants.Workspace {
		dirs = append(dirs, g.Path)
	}
	for _, dir := range slices.Backward(dirs) {
		if name, ok := hostfs.Below(hostfs.RealPath(dir), path); ok {
			return filepath.Join(dir, name)
		}
	}
	return filepath.Clean(path)
}

// innermostGrant returns the index of the narrowest workspace grant that holds path, or -1.
func (j *judge) innermostGrant(path string) int {
	grants, found := j.member.Grants.Workspace, -1
	for i, g := range grants {
		if hostfs.Within(path, g.Path) && (found < 0 || len(g.Path) > len(grants[found].Path)) {
			found = i
		}
	}
	return found
}

// check returns why grants would not let the package use the path of r, or nil. It goes by the path's name alone.
func (j *judge) check(grants []composition.WorkspaceGrant, holder string, r Refusal) error {
	var set protect.Set
	for _, root := range fsgrant.Roots(grants, j.protected(), false, nil) {
		set = append(set, root.Rules(hostfs.RealPath(root.Path), nil))
	}
	name, _ := hostfs.Below(holder, r.Path)
	path := filepath.Join(hostfs.RealPath(holder), name)
	if r.Write {
		return set.MayWrite(path)
	}
	return set.MayRead(path, nil)
}

func (j *judge) insideGrant(r Refusal, g composition.WorkspaceGrant) verdict {
	switch err := j.check(j.member.Grants.Workspace, g.Path, r); {
	case err == nil && r.ByServer:
		return verdict{message: fmt.Sprintf("%s is granted %s, and refuses it itself. It may need the folder in its args too.", j.ID, j.shown(r.Path))}
	case err == nil:
		return verdict{}
	case !errors.Is(err, protect.ErrReadOnly):
		return j.closed(r, err.Error()+".")
	}
	// A program gets a narrower grant where that is enough. A plugin names its folders by their grants, so it does not.
	dir := g.Path
	if !r.Binding {
		dir = j.nearestFolder(r.Path, g.Path)
	}
	if why := j.whyNever(dir, true); why != "" {
		return j.closed(r, why)
	}
	message := fmt.Sprintf("%s was refused a write to %s, which it is granted only to read.", j.ID, j.shown(r.Path))
	return verdict{message, want{folder: dir, write: true}}
}

// nearestFolder returns the innermost folder on the way from root to path that exists and is reached by no link. The
// package is granted root, so that tells it nothing new.
func (j *judge) nearestFolder(path, root string) string {
	for dir := filepath.Dir(path); len(dir) > len(root); dir = filepath.Dir(dir) {
		name, _ := hostfs.Below(root, dir)
		if info, err := os.Stat(dir); err == nil && info.IsDir() && hostfs.RealPath(dir) == filepath.Join(hostfs.RealPath(root), name) {
			return dir
		}
	}
	return root
}

func (j *judge) outsideGrants(r Refusal) verdict {
	if r.Missing && !r.Write && j.isSystems(r.Path) {
		return verdict{} // Programs look for many system files that are not there.
	}
	parent := filepath.Dir(r.Path)
	if err := j.check([]composition.WorkspaceGrant{{Path: parent, Write: true}}, parent, r); err != nil {
		return j.closed(r, err.Error()+".")
	}
	if why := j.whyClosed(r.Path); why != "" {
		return j.closed(r, why)
	}
	candidates := j.foldersFor(r)
	i := slices.IndexFunc(candidates, func(dir string) bool { return j.whyNever(dir, r.Write) == "" })
	if i < 0 {
		return j.closed(r, j.whyNever(candidates[len(candidates)-1], r.Write))
	}
	message := fmt.Sprintf("%s was refused %s %s, which is outside its granted folders.", j.ID, action(r), j.shown(r.Path))
	if (r.Missing || candidates[i] == r.Path && r.Shape == NewFolder) && !hostfs.Within(r.Path, j.File.Dir()) {
		message += " A folder must exist before it is granted."
	}
	return verdict{message, want{folder: candidates[i], write: r.Write}}
}

// foldersFor returns the paths whose grant would lift r, best first.
func (j *judge) foldersFor(r Refusal) (candidates []string) {
	// A folder that the operator gave as an argument is the one that was meant.
	for _, arg := range j.member.Args {
		if dir := j.pathIn(arg); dir != "" && hostfs.Within(r.Path, dir) && (dir != r.Path || filepath.Ext(dir) == "") {
			candidates = append(candidates, dir)
		}
	}
	parent := filepath.Dir(r.Path)
	switch {
	case r.Shape == Folder, r.Shape == NewFolder && hostfs.Within(r.Path, j.File.Dir()):
		return append(candidates, r.Path)
	case r.Shape == NewFolder:
		return append(candidates, parent, r.Path)
	case r.Write, r.Binding && (r.Shape == File || filepath.Ext(r.Path) != ""):
		// A file is seldom written without another one beside it, and a plugin can be granted only folders.
		return append(candidates, parent)
	case r.Shape == File || filepath.Ext(r.Path) != "":
		return append(candidates, parent, r.Path)
	}
	return append(candidates, r.Path)
}

// pathIn returns the absolute path that an argument or a variable's value would be, or "" if it is not written as one.
func (a *Adviser) pathIn(setting string) string {
	if option, value, ok := strings.Cut(setting, "="); ok && strings.HasPrefix(option, "-") {
		setting = value
	}
	setting = strings.ReplaceAll(setting, composition.DirVariable, a.File.Dir())
	switch {
	case !isPlain(setting) || strings.HasPrefix(setting, "-"):
		return ""
	case filepath.IsAbs(setting):
		return filepath.Clean(setting)
	}
	return filepath.Join(a.File.Dir(), setting)
}

// closed returns the verdict on a path for which no grant is offered. why is a clause with its full stop.
func (j *judge) closed(r Refusal, why string) verdict {
	message := fmt.Sprintf("%s was refused %s %s. No grant is offered: %s", j.ID, action(r), j.shown(r.Path), why)
	if r.Write && j.Server && !hostfs.Within(r.Path, j.File.Dir()) {
		message += " " + homeRemedy
	}
	return verdict{message: message}
}

func (j *judge) onOwnTree(r Refusal) verdict {
	message := fmt.Sprintf("%s tried to write %s among its own files, which are pinned and never change.", j.ID, r.Path)
	env := j.member.Grants.Env
	switch {
	case r.Variable == "" && strings.Contains(j.settings(), composition.HomeVariable), strings.HasPrefix(env[r.Variable], composition.HomeVariable):
		return verdict{}
	case !placeVariable.MatchString(r.Variable):
		return verdict{message: message + " " + homeRemedy}
	}
	value := composition.HomeVariable + "/" + r.Path
	if strings.HasSuffix(r.Variable, "DIR") {
		value = composition.HomeVariable
	}
	return verdict{message + " It reads " + r.Variable + ", which can lead it to its lasting home.", want{variable: r.Variable, value: value}}
}

func action(r Refusal) string {
	if r.Write {
		return "a write to"
	}
	return "a read of"
}

// shown returns a path as a user would write it: relative if it is in the project.
func (j *judge) shown(path string) string { return relativeTo(j.File.Dir(), path) }

func relativeTo(dir, path string) string {
	switch name, ok := hostfs.Below(dir, path); {
	case !ok:
		return path
	case name == ".":
		return name
	default:
		return "./" + filepath.ToSlash(name)
	}
}
