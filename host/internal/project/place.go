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

// resolved returns the one path that a folder has through any link.
func resolved(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

// resolvedFile leaves a link to the file itself, since a composition's paths start where the link is.
func resolvedFile(file string) string {
	return filepath.Join(resolved(filepath.Dir(file)), filepath.Base(file))
}

// relative returns file as a path from dir with forward slashes, or whole if it is on another volume.
func relative(dir, file string) string {
	if rel, err := filepath.Rel(dir, file); err == nil {
		file = rel
	}
	return filepath.ToSlash(file)
}

// from undoes relative.
func from(dir, name string) string {
	name = filepath.FromSlash(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// exists takes a path that it may not look at to exist, so that no data leaves its owner in doubt.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// A signature is what a lock says of whose it is. That of a missing or unreadable lock is zero.
type signature struct {
	id   string
	code manifest.Digest
}

func signatureOf(lock *composition.Lock) signature {
	if lock == nil {
		return signature{}
	}
	return signature{lock.Project, codeOf(lock.Packages)}
}

func (s signature) sameID(e *entry) bool  { return s.id != "" && s.id == e.ID }
func (s signature) otherID(e *entry) bool { return s.id != "" && e.ID != "" && s.id != e.ID }

// fits reports whether a lock could be an entry's: it has the entry's id, or one of them has no id and
// they pin the same code.
func (s signature) fits(e *entry) bool {
	return s.sameID(e) || !s.otherID(e) && s.code != "" && s.code == e.Code
}

// codeOf sums up the code that pins name. It is empty if there are only builtins, which any two
// projects may have in common.
func codeOf(pins []composition.Pin) manifest.Digest {
	var lines []string
	for _, pin := range pins {
		if pin.Manifest != "" && len(pin.Artifacts) > 0 {
			lines = append(lines, fmt.Sprintf("%q %s %v\n", pin.Source, pin.Manifest, pin.Artifacts))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	slices.Sort(lines)
	return manifest.Sum([]byte(strings.Join(lines, "")))
}

// locksIn returns the signature of each lock in dir, by its [stem].
func locksIn(dir string) map[string]signature {
	locks := map[string]signature{}
	entries, _ := os.ReadDir(dir) // a folder that is gone has none
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if filepath.Ext(file) != ".lock" {
			continue
		}
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue // a pipe would block
		}
		if lock, err := composition.LoadLock(file); err == nil { // other programs have locks too
			locks[stem(file)] = signatureOf(lock)
		}
	}
	return locks
}

// stem returns what the names of a composition and its lock have in common.
func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }
