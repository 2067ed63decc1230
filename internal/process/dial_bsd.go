//go:build unix && !linux

package process

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is what fits in a socket address on macOS and the BSDs.
const maxSocketPath = 103

// dialSocket connects to the socket called name in dir, by its path. A plugin could swap the file between the
// check and the dial, but on this system a plugin is unconfined and could connect anywhere by itself.
func dialSocket(dir, name string) (net.Conn, error) {
	path := filepath.Join(dir, name)
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return nil, errNotSocket
	}
	if len(path) <= maxSocketPath {
		return net.Dial("unix", path)
	}
	short, err := os.MkdirTemp("/tmp", "frockhost-link-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, "socket")
	if err := os.Symlink(path, link); err != nil {
		return nil, err
	}
	return net.Dial("unix", link)
}
