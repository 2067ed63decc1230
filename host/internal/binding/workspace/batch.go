package workspace

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/wire"
)

// A batch reads the files of one request. Finding a file's folder costs several times as much as reading a
// small file, so the folder stays open for the next files in it. The grant's rules are still applied to each
// file.
type batch struct {
	view *view
	// dir is the path of the open folder, as the package wrote it.
	dir string
	// folder is the open folder in which the last file was read, or nil if no folder is open.
	folder *place
}

func (b *batch) close() {
	if b.folder != nil {
		b.folder.close()
		b.folder = nil
	}
}

func (b *batch) read(name string, offset, limit int64) (*wire.WorkspaceFile, error) {
	if b.findInFolder(name) {
		return b.folder.read(name, offset, limit)
	}
	p, err := b.view.find(name, true)
	if err != nil {
		return nil, err
	}
	defer p.close()
	return p.read(name, offset, limit)
}

// findInFolder points b.folder at the given path, and reports whether that is simply a regular file that the
// package may read. Links, refusals and all other cases are left to [view.find].
func (b *batch) findInFolder(given string) bool {
	dir, name := path.Split(given)
	if _, err := filepath.Localize(name); err != nil || dir == "" || dir == "./" || len(given) > maxPath {
		return false
	}
	if b.folder == nil || dir != b.dir {
		b.close()
		p, err := b.view.find(strings.TrimSuffix(dir, "/"), true)
		if err != nil {
			return false
		}
		b.dir, b.folder = dir, p
		if p.enter() != nil {
			b.close()
			return false
		}
	}
	b.folder.name = name
	return b.folder.look() == nil && b.folder.info != nil && b.folder.info.Mode().IsRegular()
}
