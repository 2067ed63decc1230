package pack

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
)

// maxVisited bounds the files that [Newer] looks at, because it runs at the start of every command.
const maxVisited = 2000

// Newer returns a file among m's sources that was modified after t. It is a
// cheap guess: it trusts file times, looks only in m's own folder, and gives up
// on a large one. Compare gives the certain answer.
func Newer(m composition.Member, t time.Time) (path string, ok bool) {
	for path, entry := range sourceFiles(m, maxVisited, func(string) bool { return false }) {
		if info, err := entry.Info(); err == nil && info.ModTime().After(t) {
			return path, true
		}
	}
	return "", false
}

// sourceFiles yields the absolute path of each file in m's folder that may be a source. It leaves out the
// files and folders for which skip returns true, and stops once it has visited limit entries.
func sourceFiles(m composition.Member, limit int, skip func(path string) bool) iter.Seq2[string, fs.DirEntry] {
	return func(yield func(string, fs.DirEntry) bool) {
		if m.Dir == "" {
			return
		}
		_ = fs.WalkDir(os.DirFS(m.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
			limit--
			switch path := filepath.Join(m.Dir, filepath.FromSlash(name)); {
			case limit < 0:
				return fs.SkipAll
			case err != nil || name == ".":
			case !mayBeSource(entry.Name()) || skip(path):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir() && !yield(path, entry):
				return fs.SkipAll
			}
			return nil
		})
	}
}

func mayBeSource(name string) bool {
	switch name {
	case "testdata", "node_modules", "site-packages", "README.md", composition.FileName, "frockhost.lock":
		return false
	}
	return !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") && !strings.HasSuffix(name, "_test.go")
}

// Confirmed returns when a package's sources were last found to build to the code that pin names, or the zero
// time. This is the time to pass to [Newer]. The lock file's own time would mislead: a fresh clone writes
// sources after the lock, and locking again leaves an unchanged lock untouched.
func (p *Packer) Confirmed(pin composition.Pin) time.Time {
	m, err := p.Blobs.ModTime(pin.Manifest)
	if err != nil {
		return time.Time{}
	}
	if pin.URL != "" {
		return m
	}
	a, err := p.Blobs.ModTime(pin.Artifact(thisPlatform))
	if err != nil {
		return time.Time{}
	}
	if a.Before(m) {
		return a
	}
	return m
}

// A Stamp is a cheap fingerprint of packages' source files. It changes when one of them is edited, added or
// removed.
type Stamp [sha256.Size]byte

// StampOf hashes the names, sizes and times of the source files in the members' folders. It leaves out each
// absolute path for which skip returns true.
func StampOf(members []composition.Member, skip func(path string) bool) Stamp {
	sum := sha256.New()
	for _, m := range members {
		for path := range sourceFiles(m, math.MaxInt, skip) {
			if info, err := os.Stat(path); err == nil {
				_, _ = fmt.Fprintf(sum, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return Stamp(sum.Sum(nil))
}
