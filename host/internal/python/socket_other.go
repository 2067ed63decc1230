//go:build !unix

package python

import (
	"errors"
	"net"
	"os"
)

var errNoFork = errors.New("this system cannot fork a process for each Python cell; take py out of config.languages, or use WSL")

func socketPair() (*net.UnixConn, *os.File, error) { return nil, nil, errNoFork }

func receiveSocket(*net.UnixConn) (*os.File, error) { return nil, errNoFork }
