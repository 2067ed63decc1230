package advice

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/protect"
)

// Many servers say only that they were refused, or name the file relative to a folder that they were given. This file
// then looks among the paths in the server's args and env. The operator chose those and the package did not, so a look
// at whether they exist lets the package probe nothing.

// setting is the shape of a path that comes from a server's settings, and not from its error.
const setting Shape = "setting"

var (
	refusedWording  = regexp.MustCompile(`(?i)permission denied|operation not permitted|\bEACCES\b|\bEPERM\b|PermissionError`)
	readOnlyWording = regexp.MustCompile(`(?i)read-?only file ?system|\bEROFS\b`)
)

// guessFiles returns the paths in the server's settings that could explain a failure whose text names no usable path.
func (a *Adviser) guessFiles(f Failure, text string) []Refusal {
	readOnly := readOnlyWording.MatchString(text)
	if !readOnly && (!refusedWording.MatchString(text) || len(ReadHosts(text)) > 0) {
		return nil
	}
	write := readOnly || !f.ReadOnly && writingTool.MatchString(f.Tool)
	j := a.judge(nil)
	var refusals []Refusal
	for _, path := range j.settingPaths() {
		if r := (Refusal{Path: path, Shape: setting, Write: write}); j.verdictOn(r).message != "" {
			refusals = append(refusals, r)
		}
	}
	return refusals
}

// foldersInArgs returns a read of each folder that a server's args name, which it will hardly do without.
func (a *Adviser) foldersInArgs() (reads []keptRefusal) {
	for _, arg := range a.judge(nil).member.Args {
		if path := a.pathIn(arg); isFolder(path) {
			reads = append(reads, keptRefusal{Refusal: Refusal{Path: path, Shape: setting}})
		}
	}
	return reads
}

// settingPaths returns, sorted, the paths that the server's args and env name. A word with no slash counts only in args,
// and only if it exists. One with a slash may also be a file that is yet to be made in a folder that exists.
func (j *judge) settingPaths() (paths []string) {
	add := func(word string, inArgs bool) {
		path, spelt := j.pathIn(word), word == "." || word == composition.DirVariable || strings.Contains(filepath.ToSlash(word), "/")
		_, err := os.Stat(path)
		if err == nil && (spelt || inArgs) || spelt && filepath.Ext(path) != "" && isFolder(filepath.Dir(path)) {
			paths = append(paths, path)
		}
	}
	for _, arg := range j.member.Args {
		add(arg, true)
	}
	for _, value := range j.member.Grants.Env {
		add(value, false)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// onSetting judges a path from the settings. The verdict is zero once the settings no longer name it, and for the
// system's files, which a setting names in order to run or read them.
func (j *judge) onSetting(r Refusal) verdict {
	if !slices.Contains(j.settingPaths(), r.Path) || j.isSystems(r.Path) {
		return verdict{}
	}
	// A file is seldom written without another one beside it, and one that is missing cannot be granted.
	_, missing := os.Stat(r.Path)
	r.Path = j.respelt(r.Path)
	parent, target := filepath.Dir(r.Path), r.Path
	if (r.Write || missing != nil) && !isFolder(r.Path) {
		target = parent
	}
	message := fmt.Sprintf("%s has %s in its args or env, but is not granted it.", j.ID, j.shown(r.Path))
	if r.Write {
		message = fmt.Sprintf("%s has %s in its args or env, and seems to have been refused a write there.", j.ID, j.shown(r.Path))
	}
	why := cmp.Or(j.whyClosed(r.Path), j.whyNever(target, r.Write))
	if i := j.innermostGrant(r.Path); i >= 0 {
		grants := j.member.Grants.Workspace
		if !errors.Is(j.check(grants, grants[i].Path, r), protect.ErrReadOnly) {
			return verdict{}
		}
	} else if err := j.check([]composition.WorkspaceGrant{{Path: parent, Write: true}}, parent, r); err != nil {
		why = err.Error() + "."
	}
	if why != "" {
		return verdict{message: message + " No grant is offered: " + why}
	}
	return verdict{message, want{folder: target, write: r.Write}}
}
