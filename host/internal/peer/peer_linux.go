package peer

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

// TCP carries no credentials, but both ends of a loopback connection are sockets of this kernel, which
// knows who made each. sock_diag(7) finds a socket by its two addresses with one hash lookup, whereas
// /proc/net/tcp would list every socket of the machine.
//
// The kernel's answer can mislead in four ways, and each of them is an error here:
//
//   - If no connection matches, it describes a socket that listens on that port.
//   - A socket that its process has closed has no inode, and may be shown as root's.
//   - Once a connection has been reset, another one may have the same addresses.
//   - In a user namespace, all the users that have no id there are shown under one.

var errClosed = errors.New("the other end has closed the connection")

// Supported returns nil if [User] can answer for connections to a loopback address. It sends no traffic.
func Supported(ip net.IP) error {
	if err := probe(ip); err != nil {
		return fmt.Errorf("%w (%w)", ErrUnknown, err)
	}
	return nil
}

func probe(ip net.IP) error {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return err
	}
	defer l.Close()
	own, err := describe(l.Addr().(*net.TCPAddr), &net.TCPAddr{IP: ip})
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

// standsForUnmapped reports whether users from outside this process's user namespace appear as uid.
func standsForUnmapped(uid int) bool {
	overflow, err := os.ReadFile("/proc/sys/kernel/overflowuid")
	if err != nil {
		overflow = []byte("65534") // the kernel's default
	}
	if strings.TrimSpace(string(overflow)) != strconv.Itoa(uid) {
		return false
	}
	mapping, err := os.ReadFile("/proc/self/uid_map")
	return err != nil || strings.Join(strings.Fields(string(mapping)), " ") != "0 0 4294967295"
}

// User returns the id of the user who owns the socket at the other end of conn, while that is open.
func User(conn net.Conn) (uid int, err error) {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	if local == nil || remote == nil {
		return 0, fmt.Errorf("%w (it is not a TCP connection)", ErrUnknown)
	}
	theirs, err := describe(remote, local)
	if err == nil && (theirs.State == stateListen || theirs.Inode == 0 || wasReset(conn)) {
		err = errClosed
	}
	if err != nil {
		return 0, fmt.Errorf("%w (%w)", ErrUnknown, err)
	}
	return int(theirs.UID), nil
}

// wasReset reports whether conn has lost its claim to its addresses. A connection that hides its
// descriptor, such as one with TLS, cannot be asked.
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
	query struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	description struct {
		Family, State uint8
		_             [2]byte
		ID            socketID
		_             [3]uint32
		UID, Inode    uint32
	}
)

const (
	stateListen = 10
	anything    = ^uint32(0) // as a cookie, or as a set of states
)

// newQuery asks in IPv4 for a mapped address, since that finds the sockets of both families.
func newQuery(local, remote *net.TCPAddr) query {
	q := query{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: anything}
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

// describe asks the kernel for the socket that has these addresses.
func describe(local, remote *net.TCPAddr) (description, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return description{}, os.NewSyscallError("sock_diag", err)
	}
	defer unix.Close(fd)
	request, err := binary.Append(nil, binary.NativeEndian, newQuery(local, remote))
	if err != nil {
		return description{}, err
	}
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return description{}, os.NewSyscallError("sock_diag", err)
	}
	// The kernel has answered by the time that Sendto returns. Its attributes, which follow, are not needed.
	var reply [256]byte
	n, _, err := unix.Recvfrom(fd, reply[:], unix.MSG_DONTWAIT)
	if err != nil {
		return description{}, os.NewSyscallError("sock_diag", err)
	}
	var answer struct {
		Header unix.NlMsghdr
		Socket description
	}
	_, err = binary.Decode(reply[:n], binary.NativeEndian, &answer)
	if err != nil || answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return description{}, errors.New("sock_diag does not show the socket")
	}
	return answer.Socket, nil
}
