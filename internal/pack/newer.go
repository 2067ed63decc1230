package pack

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
)

// maxVisited bounds what Newer adds to the start of every command.
const maxVisited = 2000

// Newer returns a file among m's sources that was modified after t. It is a
// cheap guess: it trusts file times, looks only in m's own folder, and gives up
// on a large one. Compare gives the certain answer.
func Newer(m composition.Member, t time.Time) (path string, ok bool) {
	if m.Dir == "" {
		return "", false
	}
	visited := 0
	_ = fs.WalkDir(os.DirFS(m.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if visited++; visited > maxVisited {
			return fs.SkipAll
		}
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			if !mayBeSource(entry.Name()) {
				return fs.SkipDir
			}
		case mayBeSource(entry.Name()):
			if info, err := entry.Info(); err == nil && info.ModTime().After(t) {
				path, ok = filepath.Join(m.Dir, filepath.FromSlash(name)), true
				return fs.SkipAll
			}
		}
		return nil
	})
	return path, ok
}

func mayBeSource(name string) bool {
	switch name {
	case "testdata", "node_modules", "README.md", composition.FileName, "frockhost.lock":
		return false
	}
	return !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") && !strings.HasSuffix(name, "_test.go")
}

// Confirmed returns when the sources were last found to make the code that pin
// names, or the zero time. It suits Newer better than the lock's own time does:
// a fresh clone writes sources after the lock, and locking again leaves an
// unchanged lock untouched.
func (p *Packer) Confirmed(pin composition.Pin) time.Time {
	m, err := p.Blobs.ModTime(pin.Manifest)
	if err != nil {
		return time.Time{}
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
