package mcpserver

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file finds out which user of this machine is at the other end of a loopback TCP connection.
//
// TCP carries no credentials, but both ends of a loopback connection are sockets of this kernel, which knows
// who made each. sock_diag(7) finds a socket by its two addresses with one hash lookup, whereas /proc/net/tcp
// would list every socket of the machine.
//
// The kernel's answer can mislead in four ways, and each of them is an error here:
//
//   - If no connection matches, the kernel describes a socket that listens on that port.
//   - A socket that its process has closed has no inode, and may be shown as root's.
//   - Once a connection has been reset, another one may have the same addresses.
//   - In a user namespace, all the users that have no id there are shown under one id.

var errPeerClosed = errors.New("the other end has closed the connection")

// checkPeerUsers returns nil if peerUser can answer for connections to this loopback address. It sends no
// traffic.
func checkPeerUsers(ip net.IP) error {
	if err := probeSockDiag(ip); err != nil {
		return fmt.Errorf("%w (%w)", errUnknownUser, err)
	}
	return nil
}

func probeSockDiag(ip net.IP) error {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return err
	}
	defer l.Close()
	own, err := describeSocket(l.Addr().(*net.TCPAddr), &net.TCPAddr{IP: ip})
	switch {
	case err != nil:
		return err
	case int(own.UID) != os.Geteuid():
		return errors.New("it gives the wrong owner for a socket")
	case standsForUnmapped(os.Geteuid()):
		return fmt.Errorf("other users look like user %d in this user namespace", own.UID)
	}
	return nil
}

// standsForUnmapped reports whether uid is the id under which this process sees all users from outside its
// user namespace.
func standsForUnmapped(uid int) bool {
	overflow, err := os.ReadFile("/proc/sys/kernel/overflowuid")
	if err != nil {
		overflow = []byte("65534") // If the setting cannot be read, assume the kernel's default overflow id.
	}
	if strings.TrimSpace(string(overflow)) != strconv.Itoa(uid) {
		return false
	}
	mapping, err := os.ReadFile("/proc/self/uid_map")
	return err != nil || strings.Join(strings.Fields(string(mapping)), " ") != "0 0 4294967295"
}

// peerUser returns the id of the user who owns the socket at the other end of conn. It fails once that socket
// has been closed.
func peerUser(conn net.Conn) (uid int, err error) {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	if local == nil || remote == nil {
		return 0, fmt.Errorf("%w (it is not a TCP connection)", errUnknownUser)
	}
	theirs, err := describeSocket(remote, local)
	if err == nil && (theirs.State == stateListen || theirs.Inode == 0 || wasReset(conn)) {
		err = errPeerClosed
	}
	if err != nil {
		return 0, fmt.Errorf("%w (%w)", errUnknownUser, err)
	}
	return int(theirs.UID), nil
}

// wasReset reports whether conn has been reset, so that another connection may now have its addresses. It
// reports false for a connection that hides its descriptor, such as one with TLS.
func wasReset(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	var unconnected error
	err = raw.Control(func(fd uintptr) { _, unconnected = unix.Getpeername(int(fd)) })
	return err != nil || unconnected != nil
}

// These types have the layouts of linux/inet_diag.h. Ports and addresses are in network order.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                [2]uint32
	}
	socketQuery struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	socketDescription struct {
		Family, State uint8
		_             [2]byte
		ID            socketID
		_             [3]uint32
		UID, Inode    uint32
	}
)

const (
	stateListen = 10
	anything    = ^uint32(0) // anything is sock_diag's wildcard, both as a socket's cookie and as a set of states.
)

// newSocketQuery returns the sock_diag request for the socket with these addresses. An IPv4-mapped address is asked
// for as IPv4, since that finds the sockets of both families.
func newSocketQuery(local, remote *net.TCPAddr) socketQuery {
	q := socketQuery{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: anything}
	q.Header = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	from, to := local.IP.To4(), remote.IP.To4()
	if from == nil || to == nil {
		q.Family, from, to = unix.AF_INET6, local.IP.To16(), remote.IP.To16()
	}
	copy(q.ID.Local[:], from)
	copy(q.ID.Remote[:], to)
	binary.BigEndian.PutUint16(q.ID.LocalPort[:], uint16(local.Port))
	binary.BigEndian.PutUint16(q.ID.RemotePort[:], uint16(remote.Port))
	q.ID.Cookie = [2]uint32{anything, anything}
	return q
}

// describeSocket asks the kernel about the TCP socket that has these addresses.
func describeSocket(local, remote *net.TCPAddr) (socketDescription, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socketDescription{}, os.NewSyscallError("sock_diag", err)
	}
	defer unix.Close(fd)
	request, err := binary.Append(nil, binary.NativeEndian, newSocketQuery(local, remote))
	if err != nil {
		return socketDescription{}, err
	}
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return socketDescription{}, os.NewSyscallError("sock_diag", err)
	}
	// The read need not wait, because the kernel has answered by the time that Sendto returns. The buffer may
	// cut off the attributes after the description, which are not needed.
	var reply [256]byte
	n, _, err := unix.Recvfrom(fd, reply[:], unix.MSG_DONTWAIT)
	if err != nil {
		return socketDescription{}, os.NewSyscallError("sock_diag", err)
	}
	var answer struct {
		Header unix.NlMsghdr
		Socket socketDescription
	}
	_, err = binary.Decode(reply[:n], binary.NativeEndian, &answer)
	if err != nil || answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return socketDescription{}, errors.New("sock_diag does not show the socket")
	}
	return answer.Socket, nil
}
