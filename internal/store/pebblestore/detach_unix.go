//go:build unix

package pebblestore

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	canDetach = true
	// starterFD is the file descriptor on which a detached holder inherits the socket to the process that
	// started it.
	starterFD = 3
)

// init turns the process into a detached holder if it was started as one. Doing that here, and not in main,
// means that no program that links this package can forget it.
func init() {
	if len(os.Args) != 3 || os.Args[1] != holderArg {
		return
	}
	starter, err := unixConn(os.NewFile(starterFD, "starter"))
	if err == nil {
		closeInherited()
		err = holdDetached(os.Args[2], starter)
	}
	// Unlike os.Exit, syscall.Exit does not sleep for a second under the race detector.
	if err != nil {
		syscall.Exit(holderFailed)
	}
	syscall.Exit(0)
}

// startHolder starts a detached holder of the store in dir, and returns the
// caller's attachment to it. The process may outlive the caller, so it gets none
// of the caller's environment, working folder or standard streams.
func startHolder(dir string) (_ *net.UnixConn, _ *holderProcess, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w: %w", errNoHolderProcess, err)
		}
	}()
	self := "/proc/self/exe" // That path names the running program even after an upgrade has replaced its file.
	if runtime.GOOS != "linux" {
		self, err = os.Executable()
		if err != nil {
			return nil, nil, err
		}
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	link, err := unixConn(ours)
	if err != nil {
		return nil, nil, err
	}
	cmd := &exec.Cmd{
		Path: self, Args: []string{os.Args[0], holderArg, dir}, Dir: "/", Env: []string{},
		ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		_ = link.Close()
		return nil, nil, err
	}
	return link, watchHolder(cmd), nil
}

func socketPair() (a, b *os.File, _ error) {
	// macOS cannot create sockets with close-on-exec already set, so ForkLock keeps a concurrent fork from
	// inheriting them.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "holder"), os.NewFile(uintptr(fds[1]), "starter"), nil
}

// unixConn turns a socket into a connection, and closes the file.
func unixConn(socket *os.File) (*net.UnixConn, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	link, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("not a unix socket"), conn.Close())
	}
	return link, nil
}

// closeInherited closes the file descriptors that the holder inherited by accident, such as a shell's pipe or
// a script's lock file. They must not stay open after the command that started the holder has ended. Go opens
// everything with close-on-exec, so a descriptor without that flag is an inherited one.
func closeInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || fd <= starterFD {
			continue
		}
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
