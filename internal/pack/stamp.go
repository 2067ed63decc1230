package pack

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/composition"
)

// A Stamp changes when sources do.
type Stamp [sha256.Size]byte

// StampOf sums the names, sizes and times of the files that [Newer] would look
// at in the members' folders, less the absolute paths that skip names.
func StampOf(members []composition.Member, skip func(path string) bool) Stamp {
	sum := sha256.New()
	for _, m := range members {
		if m.Dir == "" {
			continue
		}
		_ = fs.WalkDir(os.DirFS(m.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
			path := filepath.Join(m.Dir, filepath.FromSlash(name))
			switch {
			case err != nil || name == ".":
			case !mayBeSource(entry.Name()) || skip(path):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir():
				if info, err := os.Stat(path); err == nil {
					_, _ = fmt.Fprintf(sum, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
				}
			}
			return nil
		})
	}
	return Stamp(sum.Sum(nil))
}
