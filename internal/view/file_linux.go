package view

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// passedFlags are the flags of a program's open call that are passed on when the real file is opened.
const passedFlags = unix.O_ACCMODE | unix.O_APPEND | unix.O_SYNC | unix.O_DSYNC

// A file is a regular file that the program has open through the view.
type file struct {
	s     *server
	node  *node
	real  *os.File
	flags int
}

var _ interface {
	fs.FileReader
	fs.FileWriter
	fs.FileAllocater
	fs.FileLseeker
	fs.FileFsyncer
	fs.FileFlusher
	fs.FileReleaser
	fs.FileGetlker
	fs.FileSetlker
	fs.FileSetlkwer
} = (*file)(nil)

func writes(flags int) bool { return flags&unix.O_ACCMODE != unix.O_RDONLY }

func (n *node) Open(_ context.Context, given uint32) (handle fs.FileHandle, _ uint32, errno syscall.Errno) {
	flags := int(given) & passedFlags
	errno = n.with(func(p pinned) error {
		if err := n.s.mayOpen(p, writes(flags)); err != nil {
			return err
		}
		fd, err := reopen(p.File, flags)
		if err == nil {
			handle, err = n.opened(os.NewFile(uintptr(fd), p.path), flags)
		}
		return err
	})
	return handle, fuse.FOPEN_DIRECT_IO, errno
}

func (s *server) mayOpen(p pinned, write bool) error {
	switch {
	case p.path == "" && statOf(p.info).Nlink == 0:
		// The file has been deleted, so the program can only be reopening a descriptor that it already has.
		return nil
	case p.path == "":
		return unix.ESTALE
	case write:
		return s.mayWrite(p.path, p.info)
	}
	if err := s.Rules.MayRead(p.path, p.info); err != nil {
		return err
	}
	return s.Rules.MayOpen(p.path, p.info, false)
}

func (n *node) Create(ctx context.Context, name string, given, mode uint32, out *fuse.EntryOut) (child *fs.Inode, handle fs.FileHandle, _ uint32, errno syscall.Errno) {
	flags := int(given) & passedFlags
	errno = asProgram(func() error {
		return n.at(name, n.s.Rules.MayReplace, func(p place) error {
			fd, err := unix.Openat(p.dir, p.name, flags|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode&permissions)
			if errors.Is(err, unix.EEXIST) && given&unix.O_EXCL == 0 {
				// The file has appeared since the kernel looked it up. ESTALE makes the kernel look again and
				// open the existing file.
				return unix.ESTALE
			} else if err != nil {
				return err
			}
			f, info, err := described(fd, p.path)
			if err != nil {
				return err
			}
			if err := n.s.marker.Mark(f, info, p.path); err != nil {
				_, _ = f.Close(), unix.Unlinkat(p.dir, p.name, 0)
				return err
			}
			child = n.entry(ctx, name, info, out)
			handle, err = nodeOf(child.Operations()).opened(f, flags)
			return err
		})
	})
	return child, handle, fuse.FOPEN_DIRECT_IO, errno
}

// opened returns a handle for the node's real file, and takes over the duty to close it. real.Name must be the
// file's absolute path.
func (n *node) opened(real *os.File, flags int) (*file, error) {
	// Databases open these files only to map them as shared memory: SQLite's -shm file holds the index of its
	// write-ahead log, and LMDB's lock.mdb holds its readers.
	if path := real.Name(); strings.HasSuffix(path, "-shm") || strings.HasSuffix(path, "/lock.mdb") {
		n.s.mapped.Store(&path)
	}
	f := &file{s: n.s, node: n, real: real, flags: flags}
	return f, n.s.files.add(f)
}

func (f *file) Read(_ context.Context, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n, err := f.real.ReadAt(buffer, offset)
	if n == 0 && !errors.Is(err, io.EOF) {
		return nil, errnoOf(err)
	}
	return fuse.ReadResultData(buffer[:n]), 0
}

func (f *file) Write(_ context.Context, data []byte, offset int64) (uint32, syscall.Errno) {
	var n int
	errno := f.change(func() (err error) {
		// On Linux, pwrite ignores the offset and appends if the file was opened with O_APPEND.
		n, err = unix.Pwrite(fdOf(f.real), data, offset)
		return err
	})
	return uint32(max(n, 0)), errno
}

func (f *file) Allocate(_ context.Context, offset, size uint64, mode uint32) syscall.Errno {
	return f.change(func() error { return unix.Fallocate(fdOf(f.real), mode, int64(offset), int64(size)) })
}

func (f *file) change(do func() error) syscall.Errno {
	return asProgram(func() error { return f.s.change(f.real, true, do) })
}

func (f *file) Lseek(_ context.Context, offset uint64, whence uint32) (uint64, syscall.Errno) {
	found, err := unix.Seek(fdOf(f.real), int64(offset), int(whence))
	return uint64(found), errnoOf(err)
}

func (f *file) Fsync(context.Context, uint32) syscall.Errno { return errnoOf(f.real.Sync()) }

// Flush closes a copy of the real descriptor, because a network file system reports a failed write only on
// close.
func (f *file) Flush(context.Context) syscall.Errno {
	if !writes(f.flags) {
		return 0
	}
	fd, err := unix.FcntlInt(f.real.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.Close(fd)
	}
	return errnoOf(err)
}

func (f *file) Release(context.Context) syscall.Errno {
	f.s.files.releaseLocksOf(f)
	f.s.files.release(f)
	return 0
}

func (f *file) close() { _ = f.real.Close() }

// A descriptor is a file, a listing or a lock holder that the host keeps open on a program's behalf.
type descriptor interface{ close() }

// openFiles keeps a view's descriptors, so that they can be counted, and closed when the kernel ends the
// view without releasing them. Its zero value is ready.
type openFiles struct {
	mu     sync.Mutex
	all    map[descriptor]bool
	byNode map[*node]map[*file]bool
	// locks holds the record locks, by the file's inode number and then by the lock's owner.
	locks map[uint64]map[uint64]*lockHolder
}

// maxOpen returns how many of the host's descriptors one view may use: as many as a program may have, but never
// so many that the host runs out.
var maxOpen = sync.OnceValue(func() int {
	var limit unix.Rlimit
	// Getrlimit fails only for an unknown resource.
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(8192, limit.Cur/4))
})

// add takes over the descriptor d. If the view already has too many, add closes d and fails.
func (o *openFiles) add(d descriptor) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.addLocked(d)
}

func (o *openFiles) addLocked(d descriptor) error {
	if len(o.all) >= maxOpen() {
		d.close()
		return unix.ENFILE
	}
	if o.all == nil {
		o.all, o.byNode, o.locks = map[descriptor]bool{}, map[*node]map[*file]bool{}, map[uint64]map[uint64]*lockHolder{}
	}
	o.all[d] = true
	if f, ok := d.(*file); ok {
		if o.byNode[f.node] == nil {
			o.byNode[f.node] = map[*file]bool{}
		}
		o.byNode[f.node][f] = true
	}
	return nil
}

func (o *openFiles) release(d descriptor) {
	o.mu.Lock()
	delete(o.all, d)
	if f, ok := d.(*file); ok {
		delete(o.byNode[f.node], f)
		if len(o.byNode[f.node]) == 0 {
			delete(o.byNode, f.node)
		}
	}
	o.mu.Unlock()
	d.close()
}

// pin opens the node's real file with O_PATH, through a descriptor that the program has open for it. If the program
// has none, pin fails with the error in the parameter otherwise.
func (o *openFiles) pin(n *node, otherwise error) (pinned, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for open := range o.byNode[n] {
		fd, err := reopen(open.real, unix.O_PATH)
		if err != nil {
			return pinned{}, err
		}
		f, info, err := described(fd, open.real.Name())
		return pinned{File: f, info: info}, err
	}
	return pinned{}, otherwise
}

func (o *openFiles) closeAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for d := range o.all {
		d.close()
	}
}
