package process

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"syscall"
)

const (
	tempVariable     = "TMP"
	removesOpenFiles = false
)

// dialPlugin connects only to loopback, where go-plugin listens on Windows.
func dialPlugin(_, network, address string) (net.Conn, error) {
	addr, err := netip.ParseAddrPort(address)
	if network != "tcp" || err != nil || !addr.Addr().IsLoopback() {
		return nil, errors.New("a plugin must listen on a loopback TCP port")
	}
	return net.Dial("tcp", addr.String())
}

// ownedByUser reports true for every folder, since on Windows each user has a temporary folder of their own.
func ownedByUser(fs.FileInfo) bool { return true }

func fileTooLarge(syscall.WaitStatus) bool { return false }
