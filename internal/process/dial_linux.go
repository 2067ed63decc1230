package process

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// dialSocket connects through a descriptor of the socket file. The file
// cannot be swapped between the check and the dial, and the address is short
// however long dir is.
func dialSocket(dir, name string) (net.Conn, error) {
	file, err := os.OpenFile(filepath.Join(dir, name), unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return nil, errNotSocket
	}
	return net.Dial("unix", "/proc/self/fd/"+strconv.Itoa(int(file.Fd())))
}
