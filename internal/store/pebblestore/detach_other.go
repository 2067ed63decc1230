//go:build !unix

package pebblestore

import "net"

// Windows has no job control, so there a command holds the store itself.
const canDetach = false

func startHolder(string) (*net.UnixConn, *holderProcess, error) {
	return nil, nil, errNoHolderProcess
}
