//go:build !unix

package pebblestore

import "net"

// canDetach is false because Windows has no job control to suspend a command, so a command can hold the store
// itself.
const canDetach = false

func startHolder(string) (*net.UnixConn, *holderProcess, error) {
	return nil, nil, errNoHolderProcess
}
