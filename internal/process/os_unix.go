//go:build unix

package process

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const (
	tempVariable     = "TMPDIR"
	removesOpenFiles = true
)

var errNotSocket = errors.New("it is not a socket, and links are not followed")

// dialPlugin connects only to a unix socket that lies directly in dir.
func dialPlugin(dir, network, address string) (net.Conn, error) {
	if parent := filepath.Dir(address); network != "unix" || parent != "." && parent != dir {
		return nil, errors.New("a plugin must listen on a unix socket in its temporary folder")
	}
	return dialSocket(dir, filepath.Base(address))
}

func ownedByUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

func fileTooLarge(status syscall.WaitStatus) bool {
	return status.Signaled() && status.Signal() == syscall.SIGXFSZ
}
