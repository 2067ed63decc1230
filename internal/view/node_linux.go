package view

import (
	"context"
	"errors"
	iofs "io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/protect"
)

const (
	// folderLife is how long the kernel may assume that a folder still exists. A program cannot notice this
	// cache, since a request in a folder that is gone fails as it would have anyway.
	folderLife = time.Second
	// statusLife is how long the kernel may cache a file's size, mode and times. It is just long enough for the
	// answer to a lookup to serve the stat call that caused the lookup.
	statusLife = time.Millisecond
)

// A node is a file under one name. A file with several hard links gets a node for each name, since the rules
// can differ between the names.
type node struct {
	fs.Inode
	s *server
	// number is the file's inode number in the view, as [server.numberOf] gives it.
	number uint64
}

var _ interface {
	fs.NodeLookuper
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeAccesser
	fs.NodeReadlinker
	fs.NodeStatfser
	fs.NodeOpener
	fs.NodeOpendirHandler
	fs.NodeCreater
	fs.NodeMkdirer
	fs.NodeMknoder
	fs.NodeSymlinker
	fs.NodeLinker
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
} = (*node)(nil)

func statOf(info iofs.FileInfo) *syscall.Stat_t {
	// On Linux, Sys always returns a *syscall.Stat_t.
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat
}

func deviceOf(info iofs.FileInfo) uint64 { return uint64(statOf(info).Dev) } //nolint:unconvert // The type of Dev depends on the architecture.

// numberOf returns a file's inode number in the view. That is the real number, which git compares with its
// index. A file on another file system than the view's root gets a scrambled number, since its real one may
// also be in use on the root's.
func (s *server) numberOf(info iofs.FileInfo) uint64 {
	// Any large odd number spreads the device numbers over all 64 bits.
	const spread = 0x9e3779b97f4a7c15
	return statOf(info).Ino ^ (deviceOf(info)^s.device)*spread
}

// is reports whether info describes the same real file that the node was made for.
func (n *node) is(info iofs.FileInfo) bool {
	return n.s.numberOf(info) == n.number && statOf(info).Mode&unix.S_IFMT == n.Mode()
}

// path returns the absolute path under which the node was last seen.
func (n *node) path() (string, error) {
	var names []string
	for at := &n.Inode; !at.IsRoot(); {
		name, parent := at.Parent()
		if parent == nil {
			return "", unix.ESTALE
		}
		names, at = append(names, name), parent
	}
	slices.Reverse(names)
	return filepath.Join(n.s.Root, strings.Join(names, "/")), nil
}

// A pinned is the real file that a request is about, held by an O_PATH descriptor so that it cannot be swapped
// for another.
type pinned struct {
	*os.File
	info iofs.FileInfo
	// path is the file's absolute path, or "" if the file has lost the name that it was opened by.
	path string
}

// with calls do with the node's real file. For a folder, that is whatever folder has the node's name now. Any
// other file must be the very one that was looked up, and if it has lost its name, it is found through a
// descriptor that the program has open.
func (n *node) with(do func(pinned) error) syscall.Errno {
	return asProgram(func() error {
		p, err := n.pinByName()
		if err != nil && !n.IsDir() {
			p, err = n.s.files.pin(n, err)
		}
		if err != nil {
			return err
		}
		defer p.Close()
		return do(p)
	})
}

func (n *node) pinByName() (pinned, error) {
	path, err := n.path()
	if err != nil {
		return pinned{}, err
	}
	f, info, err := n.s.pin(path)
	switch {
	case errors.Is(err, unix.ENOENT):
		return pinned{}, unix.ESTALE
	case err != nil:
		return pinned{}, err
	case n.is(info), n.IsDir() && info.IsDir():
		return pinned{f, info, path}, nil
	}
	_ = f.Close()
	return pinned{}, unix.ESTALE
}

// Lookup reports a hidden file as missing, which is what programs that look for a .env file are prepared for.
// The exception is a hidden file that git tracks. That file is found, though it is not listed and does not
// open, because "git diff" would print all of a missing file as a deletion.
func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (child *fs.Inode, errno syscall.Errno) {
	errno = asProgram(func() error {
		dir, err := n.path()
		if err != nil {
			return err
		}
		path := filepath.Join(dir, name)
		f, info, err := n.s.pin(path)
		if err != nil {
			return err
		}
		defer f.Close()
		if !n.s.passages[path] && n.s.Rules.MayRead(path, info) != nil && (n.s.Git == nil || !n.s.Git.Tracks(ctx, path)) {
			return unix.ENOENT
		}
		child = n.entry(ctx, name, info, out)
		return nil
	})
	return child, errno
}

// entry returns the node for a file in the folder n, and describes the file in out. A file keeps the same node
// across lookups, since the kernel drops whatever is mounted on a name that gets a new node.
func (n *node) entry(ctx context.Context, name string, info iofs.FileInfo, out *fuse.EntryOut) *fs.Inode {
	describe(info, &out.Attr)
	out.SetAttrTimeout(statusLife)
	if info.IsDir() {
		out.SetEntryTimeout(folderLife)
	}
	if known := n.GetChild(name); known != nil && nodeOf(known.Operations()).is(info) {
		return known
	}
	child := &node{s: n.s, number: n.s.numberOf(info)}
	return n.NewInode(ctx, child, fs.StableAttr{Mode: statOf(info).Mode, Ino: child.number, Gen: n.s.nodes.Add(1)})
}

func nodeOf(operations fs.InodeEmbedder) *node {
	// Every inode in a view is a *node.
	n, _ := operations.(*node)
	return n
}

// owner is the only user and group that exist in a program's user namespace.
var owner = fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}

// describe copies a file's size, mode and times into out, and shows the file as owned by the program's user, since
// the kernel lets nobody write a file whose owner or group the user namespace lacks. The real file system still
// checks each operation against the real owner.
func describe(info iofs.FileInfo, out *fuse.Attr) {
	out.FromStat(statOf(info))
	out.Owner = owner
}

func (n *node) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	return n.with(func(p pinned) error {
		describe(p.info, &out.Attr)
		return nil
	})
}

func (n *node) Access(_ context.Context, mask uint32) syscall.Errno {
	return n.with(func(p pinned) error {
		if mask&unix.W_OK != 0 {
			if err := n.s.Rules.MayWrite(p.path); err != nil {
				return err
			}
		}
		return unix.Faccessat2(fdOf(p.File), "", mask, unix.AT_EMPTY_PATH|unix.AT_EACCESS)
	})
}

func (n *node) Readlink(context.Context) (target []byte, errno syscall.Errno) {
	errno = n.with(func(p pinned) error {
		target = make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fdOf(p.File), "", target)
		target = target[:max(size, 0)]
		return err
	})
	return target, errno
}

func (n *node) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	return n.with(func(p pinned) error {
		var stat syscall.Statfs_t
		err := syscall.Fstatfs(fdOf(p.File), &stat)
		out.FromStatfsT(&stat)
		return err
	})
}

// Setattr changes a file's size, mode and times. It ignores a change of owner, since the only owner that a
// program can name is the one that it already sees.
func (n *node) Setattr(_ context.Context, handle fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	return n.with(func(p pinned) error {
		size, resize := in.GetSize()
		err := n.s.change(p.File, resize, func() error {
			var err error
			if open, ok := handle.(*file); ok && resize {
				// An open file is truncated through its descriptor, since its mode may no longer allow writing
				// by name.
				err = open.real.Truncate(int64(size))
			} else if resize {
				err = unix.Truncate(protect.ProcPath(p.File), int64(size))
			}
			if mode, ok := in.GetMode(); ok && err == nil {
				err = unix.Chmod(protect.ProcPath(p.File), mode&^(unix.S_ISUID|unix.S_ISGID))
			}
			if in.Valid&(fuse.FATTR_ATIME|fuse.FATTR_MTIME) != 0 && err == nil {
				err = n.s.setTimes(p, in)
			}
			return err
		})
		if err != nil {
			return err
		}
		info, err := p.Stat()
		if err == nil {
			describe(info, &out.Attr)
		}
		return err
	})
}

func (s *server) setTimes(p pinned, in *fuse.SetAttrIn) error {
	if p.info.Mode()&iofs.ModeSymlink != 0 && s.marker.Beside(p.path) {
		// The times of a symbolic link in the composition's folder are left alone, because a special modification
		// time is what shows a host that a package made the link.
		return nil
	}
	moment := func(given, now uint32, seconds uint64, nanoseconds uint32) unix.Timespec {
		switch {
		case in.Valid&given == 0:
			return unix.Timespec{Nsec: unix.UTIME_OMIT}
		case in.Valid&now != 0:
			return unix.Timespec{Nsec: unix.UTIME_NOW}
		}
		// The conversion cannot overflow, since the kernel took the time from a Timespec.
		t, _ := unix.TimeToTimespec(time.Unix(int64(seconds), int64(nanoseconds)))
		return t
	}
	return unix.UtimesNanoAt(fdOf(p.File), "", []unix.Timespec{
		moment(fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
		moment(fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec),
	}, unix.AT_EMPTY_PATH)
}

// change calls do if the program may change f under the name that f has at this moment. It takes a
// [protect.Hold] on f before it checks the name, and marks f before a change of content. In that order, a file
// that is renamed to the composition meanwhile is either not changed or not loaded.
func (s *server) change(f *os.File, content bool, do func() error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if statOf(info).Nlink == 0 {
		// A deleted file needs no check, since it can never get a name again.
		return do()
	}
	hold, err := s.marker.Hold(info)
	defer hold.Release()
	if err != nil {
		return err
	}
	path, err := os.Readlink(protect.ProcPath(f))
	if err == nil {
		err = s.mayWrite(path, info)
	}
	if err == nil && content {
		err = s.marker.Mark(f, info, path)
	}
	if err != nil {
		return err
	}
	return do()
}

// mayWrite returns an error if the file at path must not be changed, under that name or under any other hard
// link to it.
func (s *server) mayWrite(path string, info iofs.FileInfo) error {
	if err := s.Rules.MayWrite(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	if s.marker.IsTrusted(info) {
		return unix.EACCES
	}
	return s.Rules.MayOpen(path, info, true)
}
