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
	// maxSocketPath is the longest address that every supported system takes.
	maxSocketPath = 103
)

// listen replaces the socket in dir. Only the owner of the lock may call it.
func listen(dir string) (net.Listener, error) {
	// It is the folder's mode that keeps other users out.
	if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // A folder needs its search bit.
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
	l.SetUnlinkOnClose(false) // by then the address may name something else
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

// socketAddress returns a name for the socket in dir that is short enough to
// bind or connect to, and is good until release is called.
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

// linkedAddress reaches dir through a link in a private temporary folder.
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
