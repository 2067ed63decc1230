//go:build unix

package python

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// socketPair returns the two ends of a connection. theirs is for another process.
func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	// The lock keeps a process that starts meanwhile from inheriting the descriptors.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[1])
	file, theirs := os.NewFile(uintptr(fds[0]), "python3"), os.NewFile(uintptr(fds[1]), "host")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}

// receiveSocket returns the next socket that is passed on a connection.
func receiveSocket(from *net.UnixConn) (*os.File, error) {
	data, rights := make([]byte, 1), make([]byte, syscall.CmsgSpace(4))
	_, n, _, _, err := from.ReadMsgUnix(data, rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("python3 has ended")
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	// Closing the file interrupts its readers and writers only if it does not block.
	if err := syscall.SetNonblock(fds[0], true); err != nil {
		return nil, errors.Join(err, syscall.Close(fds[0]))
	}
	return os.NewFile(uintptr(fds[0]), "cell"), nil
}
