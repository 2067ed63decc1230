package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/tree"
)

// A Checkout is a copy of a revision's files, byte for byte as they were committed.
type Checkout struct {
	// Root is the absolute path of the repository's top folder, with no link in it.
	Root string
	// Absent lists the submodules and the files in LFS, whose contents a checkout lacks.
	Absent []string

	revision string // revision is the path of the kept file.
	scratch  *scratch
}

// Remove deletes the checkout.
func (c *Checkout) Remove() { c.scratch.remove() }

// Folders returns the folders that hold a file of that name. The top folder is "".
func (r *Revision) Folders(name string) (folders []string) {
	for _, e := range r.entries {
		if folder, base := path.Split(e.path); base == name {
			folders = append(folders, strings.TrimSuffix(folder, "/"))
		}
	}
	return folders
}

// Within reports whether name, a path in the repository, lies in folder. The top folder is "".
func Within(folder, name string) bool { return folder == "" || strings.HasPrefix(name, folder+"/") }

// CheckLinks refuses a link in folder that leads out of the repository. [Revision.Checkout] leaves every such link
// out, which does no harm in a part of the repository that the caller has no use for.
func (r *Revision) CheckLinks(folder string) error {
	for _, e := range r.entries {
		if e.kind() != linkEntry || !Within(folder, e.path) {
			continue
		}
		if _, ok := tree.LinkTarget(e.path, e.target); !ok {
			return failure(fmt.Sprintf("the link %q leads to %q, which is not a direct, relative path inside the repository", e.path, e.target),
				"Ask the repository's owner to replace the link with a copy.")
		}
	}
	return nil
}

// Checkout writes the revision's files to a new folder in the state folder. The caller removes it.
func (r *Revision) Checkout(ctx context.Context) (*Checkout, error) {
	s, err := newScratch(filepath.Dir(r.path))
	if err != nil {
		return nil, err
	}
	c := &Checkout{Root: hostfs.RealPath(s.dir), revision: r.path, scratch: s}
	if err := r.unpack(ctx, c); err != nil {
		c.Remove()
		return nil, err
	}
	return c, nil
}

func (r *Revision) unpack(ctx context.Context, c *Checkout) error {
	kept, err := hostfs.OpenRegular(r.path)
	if err != nil {
		return err
	}
	defer kept.Close()
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, e := range r.entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := e.create(root, kept)
		if errors.Is(err, fs.ErrExist) {
			return failure(fmt.Sprintf("the repository has %q and another name that this disk takes for the same", e.path),
				"Put the state folder on a disk that tells capitals from small letters, or ask the repository's owner.")
		} else if err != nil {
			return err
		}
		if e.kind() == submoduleEntry || e.isPointer(kept) {
			c.Absent = append(c.Absent, e.path)
		}
	}
	return nil
}

// create makes the entry under root. It fails if the name is taken, so no entry is ever written through a link.
func (e entry) create(root *os.Root, kept io.ReaderAt) error {
	switch e.kind() {
	case folderEntry, submoduleEntry:
		return root.Mkdir(e.path, 0o700)
	case linkEntry:
		if target, ok := tree.LinkTarget(e.path, e.target); ok {
			return root.Symlink(target, e.path)
		}
		return nil
	}
	file, err := root.OpenFile(e.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(0o600|e.mode&0o100))
	if err != nil {
		return err
	}
	return errors.Join(e.object.copy(file, e.object.in(kept)), file.Close())
}

// isPointer reports whether the entry is the small text that stands for a file in LFS.
func (e entry) isPointer(kept io.ReaderAt) bool {
	const start, maxPointer = "version https://git-lfs.github.com/spec/", 1024
	if e.kind() != fileEntry || e.object.size >= maxPointer {
		return false
	}
	var head [len(start)]byte
	_, err := io.ReadFull(e.object.in(kept), head[:])
	return err == nil && string(head[:]) == start
}
