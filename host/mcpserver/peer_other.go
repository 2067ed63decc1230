//go:build !linux

package mcpserver

import "net"

// checkPeerUsers always fails on this system, because only Linux has a public way to ask who owns a socket.
func checkPeerUsers(net.IP) error { return errUnknownUser }

// peerUser always fails on this system, because only Linux has a public way to ask who owns a socket.
func peerUser(net.Conn) (uid int, err error) { return 0, errUnknownUser }
