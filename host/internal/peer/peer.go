// Package peer tells which user of this machine is at the other end of a loopback TCP connection.
package peer

import "errors"

// ErrUnknown is wrapped by every error of this package.
var ErrUnknown = errors.New("this system cannot tell which user a connection comes from")
