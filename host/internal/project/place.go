package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// resolved returns a folder's path with all links resolved, or dir itself if that fails.
func resolved(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

// resolvedFile resolves the links in a file's folder, but not a link to the file itself, since a composition's
// relative paths start from the folder that holds the link.
func resolvedFile(file string) string {
	return filepath.Join(resolved(filepath.Dir(file)), filepath.Base(file))
}

// relative returns file as a path from dir, with forward slashes. A file on another volume keeps its absolute
// path.
func relative(dir, file string) string {
	if rel, err := filepath.Rel(dir, file); err == nil {
		file = rel
	}
	return filepath.ToSlash(file)
}

// absolute returns the path that name stands for, where name is absolute or is relative to dir.
func absolute(dir, name string) string {
	name = filepath.FromSlash(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// exists reports whether a path exists. A path that cannot be examined counts as existing, so that no data is
// taken from an owner who may still be there.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// A lockIdentity is what a lock file says of the composition that it belongs to: the project's id, and a digest of
// the pinned code. It is zero for a missing or unreadable lock.
type lockIdentity struct {
	id   string
	code manifest.Digest
}

func identityOf(lock *composition.Lock) lockIdentity {
	if lock == nil {
		return lockIdentity{}
	}
	return lockIdentity{lock.Project, codeOf(lock.Packages)}
}

func (s lockIdentity) sameID(e *entry) bool  { return s.id != "" && s.id == e.ID }
func (s lockIdentity) otherID(e *entry) bool { return s.id != "" && e.ID != "" && s.id != e.ID }

// couldBelongTo reports whether this lock file could belong to the composition that the index entry e describes.
// Either both have the same project id, or one of them has no id and both pin the same code.
func (s lockIdentity) couldBelongTo(e *entry) bool {
	return s.sameID(e) || !s.otherID(e) && s.code != "" && s.code == e.Code
}

// codeOf returns one digest for the code of all the packages that a lock file pins. It is empty if all of them are
// builtins, which any two projects may have in common.
func codeOf(pins []composition.Pin) manifest.Digest {
	var lines []string
	for _, pin := range pins {
		if pin.Manifest != "" && (len(pin.Artifacts) > 0 || pin.URL != "") {
			lines = append(lines, fmt.Sprintf("%q %s %v\n", pin.Source, pin.Manifest, pin.Artifacts))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	slices.Sort(lines)
	return manifest.Sum([]byte(strings.Join(lines, "")))
}

// locksIn reads each frockhost lock file in dir, and returns its project id and the digest of the code that it
// pins. The map's key is the file's name without ".lock".
func locksIn(dir string) map[string]lockIdentity {
	locks := map[string]lockIdentity{}
	// A folder that cannot be read, or is gone, counts as having no lock files.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if filepath.Ext(file) != ".lock" {
			continue
		}
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue // Only regular files are read, because opening a pipe would block.
		}
		// A file that does not load is skipped, since other programs have .lock files too.
		if lock, err := composition.LoadLock(file); err == nil {
			locks[stem(file)] = identityOf(lock)
		}
	}
	return locks
}

// stem returns a file's name without its extension, which a composition and its lock have in common.
func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }
