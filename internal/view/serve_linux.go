package view

import (
	"errors"
	"fmt"
	"io"
	iofs "io/fs"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// A server is a View that is being served.
type server struct {
	*View
	root   *os.File
	device uint64 // that root is on
	marker *protect.Marker
	// passages are hidden paths that lead to a mount or to another grant's folder, such as the state
	// folder on the way to the program's home. They can be passed through, and show nothing else.
	passages map[string]bool

	nodes    atomic.Uint64 // how many have been made
	renaming sync.Mutex    // keeps a folder's contents from moving between their judgment and its rename
	files    openFiles
}

// Serve answers the requests that arrive on device, which is an open /dev/fuse, and closes it in the end.
// mountPoints are the paths on which other mounts are to sit. done is closed when the view has been
// unmounted and all its files are closed.
func (v *View) Serve(device int, mountPoints []string) (done <-chan struct{}, err error) {
	s, root, err := newServer(v, mountPoints)
	if err != nil {
		_ = unix.Close(device)
		return nil, err
	}
	options := &fs.Options{
		MountOptions: fuse.MountOptions{
			EnableLocks: true, DisableXAttrs: true, DisableReadDirPlus: true, DisableSplice: true,
			DisabledCapabilities: fuse.CAP_PASSTHROUGH | fuse.CAP_AUTO_INVAL_DATA,
			MaxBackground:        12, // the library's own default, which a zero does not ask for
			Logger:               log.New(io.Discard, "", 0),
		},
		NullPermissions: true,
		RootStableAttr:  &fs.StableAttr{Ino: root.number},
	}
	// A path of this form gives the library a device that is mounted already.
	connection, err := fuse.NewServer(unlockOnClose{fs.NewNodeFS(root, options)}, "/dev/fd/"+strconv.Itoa(device), &options.MountOptions)
	if err != nil {
		_ = s.root.Close()
		return nil, fmt.Errorf("cannot serve the view of %s: %w", v.Root, err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		connection.Serve()
		s.files.closeAll()
		_ = s.root.Close()
	}()
	return ended, nil
}

func newServer(v *View, mountPoints []string) (*server, *node, error) {
	root, info, err := pin(unix.AT_FDCWD, v.Root, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open %s: %w", v.Root, err)
	}
	s := &server{View: v, root: root, device: deviceOf(info), passages: map[string]bool{}}
	var protected []protect.Path
	ends := slices.Clone(mountPoints)
	for _, rules := range v.Rules {
		protected, ends = append(protected, rules.Protected...), append(ends, rules.Root)
	}
	s.marker = protect.NewMarker(protect.Trusted(protected))
	for _, path := range ends {
		for ; path != v.Root && hostfs.WithinClean(path, v.Root); path = filepath.Dir(path) {
			s.passages[path] = true
		}
	}
	return s, &node{s: s, number: s.numberOf(info)}, nil
}

// pin returns a descriptor that only stands for the file at path, which may be a link.
func pin(dir int, path string, resolve uint64) (*os.File, iofs.FileInfo, error) {
	fd, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: resolve})
	if err != nil {
		return nil, nil, err
	}
	return described(fd, path)
}

// described takes over a descriptor, and returns it with its status.
func described(fd int, name string) (*os.File, iofs.FileInfo, error) {
	f := os.NewFile(uintptr(fd), name)
	info, err := f.Stat()
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

const beneath = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS

// pin pins an absolute path in the view. Where a folder on the way has become a link or a file, what
// the kernel remembers is out of date, and ESTALE makes it look each name up again.
func (s *server) pin(path string) (*os.File, iofs.FileInfo, error) {
	f, info, err := pin(fdOf(s.root), "."+path[len(s.Root):], beneath)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		err = unix.ESTALE
	}
	return f, info, err
}

// reopen opens the very file that f stands for.
func reopen(f *os.File, flags int) (int, error) {
	return unix.Open(protect.ProcPath(f), flags|unix.O_CLOEXEC, 0)
}

func fdOf(f *os.File) int { return int(f.Fd()) }

// errnoOf returns the system's own error, or EACCES for the refusal of a rule.
func errnoOf(err error) syscall.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, protect.ErrReadOnly) {
		return unix.EROFS
	}
	return unix.EACCES
}

// capabilities are the host's own. They are empty unless it is root.
var capabilities = sync.OnceValue(func() (sets [2]unix.CapUserData) {
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // a thread can always ask for its own
	return sets
})

// asProgram does the work of a request on a thread that has put its capabilities aside.
func asProgram(work func() error) syscall.Errno {
	had := capabilities()
	if had[0].Effective|had[1].Effective == 0 {
		return errnoOf(work())
	}
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, had
	none[0].Effective, none[1].Effective = 0, 0
	runtime.LockOSThread()
	defer func() {
		if unix.Capset(header, &had[0]) == nil { // otherwise the thread ends with its goroutine
			runtime.UnlockOSThread()
		}
	}()
	if err := unix.Capset(header, &none[0]); err != nil {
		return errnoOf(err)
	}
	return errnoOf(work())
}

// unlockOnClose gives up a process's record locks on a file when the process closes it, as POSIX
// requires. The library's higher layer does not pass on whose descriptor was closed.
type unlockOnClose struct{ fuse.RawFileSystem }

func (u unlockOnClose) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	u.SetLk(cancel, &fuse.LkIn{InHeader: in.InHeader, Fh: in.Fh, Owner: in.LockOwner, Lk: unlockAll})
	return u.RawFileSystem.Flush(cancel, in)
}

var unlockAll = fuse.FileLock{Typ: unix.F_UNLCK, End: math.MaxInt64}
