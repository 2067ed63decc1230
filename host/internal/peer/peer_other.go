//go:build !linux

package peer

import "net"

// Supported always fails here, because only Linux has a public way to ask for one socket's owner.
func Supported(net.IP) error { return ErrUnknown }

// User always fails here, as [Supported] does.
func User(net.Conn) (uid int, err error) { return 0, ErrUnknown }
