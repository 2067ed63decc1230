package pebblestore

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

const (
	socketName = "socket"
	// maxSocketPath is the longest path of a unix socket that every supported system accepts.
	maxSocketPath = 103
)

// listen creates the store's socket in dir, in place of any old one. Only the owner of the store's lock may
// call listen.
func listen(dir string) (net.Listener, error) {
	// The folder's mode is what keeps other users from connecting to the socket.
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(filepath.Join(dir, socketName)); err != nil {
		return nil, err
	}
	address, release, err := socketAddress(dir)
	if err != nil {
		return nil, err
	}
	defer release()
	l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, err
	}
	// Closing must not delete the socket's address. It may be a temporary alias, which could name another file
	// by the time the listener closes.
	l.SetUnlinkOnClose(false)
	return l, nil
}

func dial(ctx context.Context, dir string) (*net.UnixConn, error) {
	address, release, err := socketAddress(dir)
	if err != nil {
		return nil, err
	}
	defer release()
	return new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Net: "unix", Name: address})
}

// socketAddress returns a path to the socket in dir that is short enough to bind or connect to. The path is
// valid until release is called.
func socketAddress(dir string) (address string, release func(), err error) {
	if address := filepath.Join(dir, socketName); len(address) <= maxSocketPath {
		return address, func() {}, nil
	}
	if runtime.GOOS != "linux" {
		return linkedAddress(dir)
	}
	f, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", f.Fd(), socketName), func() { _ = f.Close() }, nil
}

// linkedAddress returns a short path to the socket in dir, by way of a symbolic link in a private temporary
// folder.
func linkedAddress(dir string) (address string, release func(), err error) {
	parent := os.TempDir()
	if len(parent) > maxSocketPath-32 && runtime.GOOS != "windows" {
		parent = "/tmp"
	}
	temp, err := os.MkdirTemp(parent, "frock")
	if err != nil {
		return "", nil, err
	}
	release = func() { _ = os.RemoveAll(temp) }
	link := filepath.Join(temp, "d")
	if err := os.Symlink(dir, link); err != nil {
		release()
		return "", nil, err
	}
	return filepath.Join(link, socketName), release, nil
}
