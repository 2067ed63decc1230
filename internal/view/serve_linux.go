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

// A server holds the state of a View while it answers the kernel's FUSE requests.
type server struct {
	*View
	root *os.File
	// device is the number of the device that root is on.
	device uint64
	marker *protect.Marker
	// passages holds the paths that lead to a mount or to another grant's folder, such as the state folder on
	// the way to the program's home. The program can pass through them even if they are hidden, and sees
	// nothing else in them.
	passages map[string]bool

	// nodes counts the nodes made so far, which gives each a unique generation number.
	nodes atomic.Uint64
	// renaming is held during a rename, so that no other rename changes a folder's contents between their check
	// and the folder's move.
	renaming sync.Mutex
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
			// MaxBackground is set to go-fuse's usual default, which a zero here would not select.
			MaxBackground: 12,
			Logger:        log.New(io.Discard, "", 0),
		},
		NullPermissions: true,
		RootStableAttr:  &fs.StableAttr{Ino: root.number},
	}
	// A mount point of the form /dev/fd/N tells go-fuse to use a device that is already mounted.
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

// pin opens the file at path with O_PATH, which identifies the file and gives no access to its content. If path
// ends in a link, pin opens the link itself.
func pin(dir int, path string, resolve uint64) (*os.File, iofs.FileInfo, error) {
	fd, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: resolve})
	if err != nil {
		return nil, nil, err
	}
	return described(fd, path)
}

// described wraps a descriptor in an os.File, and returns it with its status. On failure it closes the
// descriptor.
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

// pin opens an absolute path in the view with O_PATH, following no link. If a folder on the way has become a
// link or a file, the kernel's cache is out of date, and pin returns ESTALE to make the kernel look each name
// up again.
func (s *server) pin(path string) (*os.File, iofs.FileInfo, error) {
	f, info, err := pin(fdOf(s.root), "."+path[len(s.Root):], beneath)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		err = unix.ESTALE
	}
	return f, info, err
}

// reopen opens the very file that f refers to again, with other flags, whatever has become of its name.
func reopen(f *os.File, flags int) (int, error) {
	return unix.Open(protect.ProcPath(f), flags|unix.O_CLOEXEC, 0)
}

func fdOf(f *os.File) int { return int(f.Fd()) }

// errnoOf returns the error number to give the program: the system's own, EROFS for a read-only grant, or
// EACCES for any other refusal by the rules.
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

// capabilities returns the host's own capability sets. They are empty unless the host runs as root.
var capabilities = sync.OnceValue(func() (sets [2]unix.CapUserData) {
	// Capget cannot fail when a thread asks for its own capabilities.
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets
})

// asProgram does the work of a request on a thread that has dropped its effective capabilities, so that a host
// run by root lends the program none of root's powers.
func asProgram(work func() error) syscall.Errno {
	had := capabilities()
	if had[0].Effective|had[1].Effective == 0 {
		return errnoOf(work())
	}
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, had
	none[0].Effective, none[1].Effective = 0, 0
	runtime.LockOSThread()
	defer func() {
		// If the capabilities cannot be restored, the thread stays locked, and so ends with its goroutine.
		if err := unix.Capset(header, &had[0]); err == nil {
			runtime.UnlockOSThread()
		}
	}()
	if err := unix.Capset(header, &none[0]); err != nil {
		return errnoOf(err)
	}
	return errnoOf(work())
}

// unlockOnClose releases a process's record locks on a file when the process closes that file, as POSIX
// requires. It wraps go-fuse's raw layer, because the higher layer does not pass on whose descriptor was
// closed.
type unlockOnClose struct{ fuse.RawFileSystem }

func (u unlockOnClose) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	u.SetLk(cancel, &fuse.LkIn{InHeader: in.InHeader, Fh: in.Fh, Owner: in.LockOwner, Lk: unlockAll})
	return u.RawFileSystem.Flush(cancel, in)
}

var unlockAll = fuse.FileLock{Typ: unix.F_UNLCK, End: math.MaxInt64}
