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
	// starterFD is a detached holder's end of the socket to its starter.
	starterFD = 3
)

// A detached holder branches off here, so that no program that links this
// package can forget to.
func init() {
	if len(os.Args) != 3 || os.Args[1] != holderArg {
		return
	}
	starter, err := unixConn(os.NewFile(starterFD, "starter"))
	if err == nil {
		closeInherited()
		err = holdDetached(os.Args[2], starter)
	}
	// Unlike os.Exit, this does not idle for a second under the race detector.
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
	self := "/proc/self/exe" // which is this program even after an upgrade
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
	// macOS cannot make the sockets close-on-exec from the start.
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

// closeInherited closes what the starter's own parent left open in it, such as
// a pipe or a script's lock, which must not stay open after the starter ends.
// All that Go opens is close-on-exec, and nothing that was inherited is.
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
