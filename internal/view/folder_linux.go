package view

import (
	"context"
	"crypto/rand"
	"errors"
	iofs "io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/protect"
)

// permissions are the bits of a mode that a program may give a new file.
const permissions = 0o1777

// A place is where a request makes, removes or renames a file: a name in a folder that is held open.
type place struct {
	dir  int
	name string
	// path is the absolute path of the name.
	path string
}

func (p place) pin() (*os.File, iofs.FileInfo, error) { return pin(p.dir, p.name, beneath) }

// at calls do with the place of name in the folder n, if rule allows that path.
func (n *node) at(name string, rule func(path string) error, do func(place) error) error {
	dir, err := n.pinByName()
	if err != nil {
		return err
	}
	defer dir.Close()
	p := place{fdOf(dir.File), name, filepath.Join(dir.path, name)}
	if err := rule(p.path); err != nil {
		return err
	}
	return do(p)
}

// add serves a request that makes a file. It calls create if rule allows the new name in the folder n, and
// returns the new file's node.
func (n *node) add(ctx context.Context, name string, out *fuse.EntryOut, rule func(string) error, create func(place) error) (child *fs.Inode, errno syscall.Errno) {
	errno = asProgram(func() error {
		return n.at(name, rule, func(p place) error {
			if err := create(p); err != nil {
				return err
			}
			f, info, err := p.pin()
			if err != nil {
				return err
			}
			child = n.entry(ctx, name, info, out)
			return f.Close()
		})
	})
	return child, errno
}

// Mkdir makes a folder. It allows even one that leads to a protected path, such as .vscode, since a new folder
// is empty.
func (n *node) Mkdir(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.add(ctx, name, out, n.s.Rules.MayWrite, func(p place) error { return unix.Mkdirat(p.dir, p.name, mode&permissions) })
}

// Mknod makes a pipe, a socket or an empty file. The kernel itself serves a pipe or socket in a view, so it
// connects only the processes that share the view.
func (n *node) Mknod(ctx context.Context, name string, mode, _ uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	kind := mode & unix.S_IFMT
	if kind != unix.S_IFIFO && kind != unix.S_IFSOCK && kind != unix.S_IFREG {
		return nil, unix.EPERM
	}
	return n.add(ctx, name, out, n.s.Rules.MayReplace, func(p place) error { return unix.Mknodat(p.dir, p.name, kind|mode&permissions, 0) })
}

func (n *node) Symlink(ctx context.Context, target, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.add(ctx, name, out, n.s.Rules.MayReplace, func(p place) error {
		if !n.s.marker.Beside(p.path) {
			return unix.Symlinkat(target, p.dir, p.name)
		}
		// The link is in the composition's folder, where an editor may be about to rename a file of this name over
		// the composition. So the link is made under a temporary name, and marked as a package's work before it
		// gets the name that was asked for.
		draft := place{dir: p.dir, name: ".frockhost-" + rand.Text() + ".tmp"}
		if err := unix.Symlinkat(target, draft.dir, draft.name); err != nil {
			return err
		}
		defer func() { _ = unix.Unlinkat(draft.dir, draft.name, 0) }()
		link, info, err := draft.pin()
		if err != nil {
			return err
		}
		defer link.Close()
		return n.s.link(link, info, p)
	})
}

func (n *node) Link(ctx context.Context, target fs.InodeEmbedder, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.add(ctx, name, out, n.s.Rules.MayReplace, func(p place) error {
		source, err := nodeOf(target).pinByName()
		if err != nil {
			return err
		}
		defer source.Close()
		return n.s.change(source.File, false, func() error { return n.s.link(source.File, source.info, p) })
	})
}

// link marks the file f as changed by a package, and makes a hard link to it at the place to.
func (s *server) link(f *os.File, info iofs.FileInfo, to place) error {
	if err := s.marker.Mark(f, info, to.path); err != nil {
		return err
	}
	if err := unix.Linkat(unix.AT_FDCWD, protect.ProcPath(f), to.dir, to.name, unix.AT_SYMLINK_FOLLOW); err != nil {
		return err
	}
	if linked, err := f.Stat(); err == nil && linked.Mode().IsRegular() {
		s.Rules.Linked(to.path, linked)
	}
	return nil
}

func (n *node) Unlink(_ context.Context, name string) syscall.Errno { return n.remove(name, 0) }

func (n *node) Rmdir(_ context.Context, name string) syscall.Errno {
	return n.remove(name, unix.AT_REMOVEDIR)
}

func (n *node) remove(name string, flags int) syscall.Errno {
	return asProgram(func() error {
		return n.at(name, n.s.Rules.MayReplace, func(p place) error { return unix.Unlinkat(p.dir, p.name, flags) })
	})
}

func (n *node) Rename(_ context.Context, name string, newParent fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL
	}
	s := n.s
	s.renaming.Lock()
	defer s.renaming.Unlock()
	return asProgram(func() error {
		return n.at(name, s.Rules.MayReplace, func(from place) error {
			return nodeOf(newParent).at(newName, s.Rules.MayReplace, func(to place) error {
				err := s.prepareMove(from, to)
				if err == nil && flags&unix.RENAME_EXCHANGE != 0 {
					err = s.prepareMove(to, from)
				}
				if err != nil {
					return err
				}
				return unix.Renameat2(from.dir, from.name, to.dir, to.name, uint(flags))
			})
		})
	})
}

// prepareMove runs before a rename. For a folder, it checks that the rules allow everything inside to move too. For
// any other file, it marks the file as changed by a package.
func (s *server) prepareMove(from, to place) error {
	f, info, err := from.pin()
	if err != nil {
		return err
	}
	defer f.Close()
	if info.IsDir() {
		return s.Rules.MayMoveContents(from.path, to.path)
	}
	// This file is a hard link to the composition or the lock. Renaming it would mark it, and the host would
	// then refuse to load it.
	if s.marker.IsTrusted(info) {
		return unix.EACCES
	}
	return s.marker.Mark(f, info, to.path)
}

// A listing is a folder that the program has open for reading its entries.
type listing struct {
	s       *server
	path    string
	entries entries
}

// entries lists the methods that a listing needs of go-fuse's reader of a real folder.
type entries interface {
	fs.DirStream
	fs.FileReaddirenter
	fs.FileSeekdirer
	fs.FileFsyncdirer
}

func (n *node) OpendirHandle(context.Context, uint32) (handle fs.FileHandle, flags uint32, errno syscall.Errno) {
	errno = n.with(func(p pinned) error {
		fd, err := reopen(p.File, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		// NewLoopbackDirStreamFd only wraps the descriptor, and never fails.
		stream, _ := fs.NewLoopbackDirStreamFd(fd)
		l := &listing{s: n.s, path: p.path}
		var ok bool
		l.entries, ok = stream.(entries)
		if !ok {
			stream.Close()
			return errors.ErrUnsupported
		}
		handle = l
		return n.s.files.add(l)
	})
	return handle, 0, errno
}

func (l *listing) Readdirent(ctx context.Context) (*fuse.DirEntry, syscall.Errno) {
	for {
		e, errno := l.entries.Readdirent(ctx)
		if e == nil || errno != 0 || e.Name == "." || e.Name == ".." || l.s.Rules.MayRead(filepath.Join(l.path, e.Name), nil) == nil {
			return e, errno
		}
	}
}

func (l *listing) Seekdir(ctx context.Context, offset uint64) syscall.Errno {
	return l.entries.Seekdir(ctx, offset)
}

func (l *listing) Fsyncdir(ctx context.Context, flags uint32) syscall.Errno {
	return l.entries.Fsyncdir(ctx, flags)
}

func (l *listing) Releasedir(context.Context, uint32) { l.s.files.release(l) }

func (l *listing) close() { l.entries.Close() }
