package tree

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/manifest"
)

// Write writes the archive of the package in dir. It leaves out the manifest,
// empty folders, and what tools write differently on each machine.
func Write(ctx context.Context, w io.Writer, dir string) error {
	return write(ctx, w, layer{dir, notPinned})
}

// WriteOverlaid is like [Write], but what is at the top of the folder overlay replaces whatever has its name in dir.
func WriteOverlaid(ctx context.Context, w io.Writer, dir, overlay string) error {
	replaced, err := fs.Glob(os.DirFS(overlay), "*")
	if err != nil {
		return err
	}
	return write(ctx, w, layer{overlay, notPinned}, layer{dir, func(name string) bool { return notPinned(name) || slices.Contains(replaced, name) }})
}

// OwnPrefix starts the names of the files that frockhost itself keeps in a package's folder. They are not pinned.
const OwnPrefix = ".frockhost-"

// notPinned reports whether a path is left out of a package's archive. Such a file is missing from the unpacked
// copies too, so it cannot affect what runs.
func notPinned(name string) bool {
	switch base := path.Base(name); base {
	case ".git", ".DS_Store", "__pycache__":
		return true
	// In node_modules, these are npm's record of one install and the caches of build tools.
	case ".package-lock.json", ".cache":
		return path.Base(path.Dir(name)) == "node_modules"
	}
	// .npmrc is left out because it may hold a registry's token.
	return name == manifest.FileName || name == ".npmrc" || strings.HasPrefix(path.Base(name), OwnPrefix)
}

// A layer is a folder that gives an archive all of its files but those that skip names.
type layer struct {
	dir  string
	skip func(name string) bool
}

// A file is an entry that is to be written, and the folder that holds it.
type file struct {
	entry
	dir string
}

// write writes the archive of layers that have no path in common.
func write(ctx context.Context, w io.Writer, layers ...layer) error {
	var entries []file
	for _, l := range layers {
		found, err := scan(l.dir, l.skip)
		if err != nil {
			return err
		}
		entries = append(entries, found...)
	}
	slices.SortFunc(entries, func(a, b file) int { return strings.Compare(a.path, b.path) })
	out := bufio.NewWriterSize(w, 64<<10) // The writer keeps its first error for Flush, so the writes below need no check.
	_, _ = out.WriteString(firstLine)
	for _, e := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		// The conversions cannot overflow, since scan has refused a path or a file that is too long for the header.
		_ = binary.Write(out, binary.BigEndian, header{e.kind, uint16(len(e.path)), uint32(e.size)})
		_, _ = out.WriteString(e.path)
		if e.kind == link {
			_, _ = out.WriteString(e.target)
		} else if err := copyFile(out, e); err != nil {
			return err
		}
	}
	return out.Flush()
}

func copyFile(w io.Writer, e file) error {
	f, err := os.Open(filepath.Join(e.dir, filepath.FromSlash(e.path)))
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.CopyN(w, f, e.size)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%q changed while it was being read; try again when nothing is writing to it", e.path)
	}
	return err
}

// scan lists a folder's entries without reading a file.
func scan(dir string, skip func(name string) bool) ([]file, error) {
	var entries []file
	folder, total := os.DirFS(dir), int64(len(firstLine))
	err := fs.WalkDir(folder, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case skip(name):
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		case !validPath(name):
			return fmt.Errorf("the name %q cannot be pinned; use UTF-8 and no backslash", name)
		case d.IsDir():
			return nil
		}
		e, err := describe(folder, name, d)
		if err != nil {
			return err
		}
		total += headerSize + int64(len(name)) + e.size
		if total > blobs.MaxSize {
			return fmt.Errorf("with %q the folder is %w; move out what the server does not need", name, blobs.ErrTooLarge)
		}
		entries = append(entries, file{e, dir})
		return nil
	})
	return entries, err
}

func describe(folder fs.FS, name string, d fs.DirEntry) (entry, error) {
	if d.Type() == fs.ModeSymlink {
		written, err := fs.ReadLink(folder, name)
		if err != nil {
			return entry{}, err
		}
		target, inside := LinkTarget(name, filepath.ToSlash(written))
		if !inside {
			return entry{}, fmt.Errorf("the link %q leads to %q, which is not a direct, relative path inside the folder; "+
				"replace the link with a copy", name, written)
		}
		return entry{path: name, kind: link, size: int64(len(target)), target: target}, nil
	}
	info, err := d.Info()
	switch {
	case err != nil:
		return entry{}, err
	case !info.Mode().IsRegular():
		return entry{}, fmt.Errorf("%q is a socket, pipe or device, which cannot be pinned; remove it", name)
	case info.Mode()&0o100 != 0:
		return entry{path: name, kind: executable, size: info.Size()}, nil
	}
	return entry{path: name, kind: plain, size: info.Size()}, nil
}

// cleanTarget cleans a link's target, unless that could change where the link leads. In "a/../b", for example, a may
// itself be a link.
func cleanTarget(target string) string {
	clean := path.Clean(target)
	if strings.Count(clean, "..") != strings.Count(target, "..") {
		return target
	}
	return clean
}
