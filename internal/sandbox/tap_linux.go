//go:build amd64 || arm64

package sandbox

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/supervisor"
)

// maxTapped bounds the packets that one call reads from a socket, since a program can cause them without end.
const maxTapped = 1024

// A rawTap holds a raw socket for each family of addresses. Their filter lets through only the packet with which the
// kernel refuses a connection, and that packet comes from the address and port that the program asked for.
type rawTap []int

// receiveTap takes the raw sockets from the supervisor. It returns nil if the supervisor could make none.
func receiveTap(control *net.UnixConn) (Tap, error) {
	var tap rawTap
	for range supervisor.TapFamilies {
		fd, err := receive(control)
		if errors.Is(err, errNoDescriptor) {
			continue
		} else if err != nil {
			tap.Close()
			return nil, err
		}
		tap = append(tap, fd)
	}
	if tap == nil {
		return nil, nil
	}
	return tap, nil
}

func (t rawTap) Refused() (refused []netip.AddrPort) {
	var packet [64]byte
	for _, fd := range t {
		for range maxTapped {
			n, from, err := unix.Recvfrom(fd, packet[:], unix.MSG_DONTWAIT)
			if err != nil {
				break
			}
			if sender, ok := senderOf(packet[:n], from); ok {
				refused = append(refused, sender)
			}
		}
	}
	return refused
}

// senderOf returns the address and port that a TCP packet came from.
func senderOf(packet []byte, from unix.Sockaddr) (netip.AddrPort, bool) {
	var addr netip.Addr
	switch from := from.(type) {
	case *unix.SockaddrInet4:
		// Only IPv4 delivers its own header, whose first byte gives its length in words.
		addr, packet = netip.AddrFrom4(from.Addr), packet[min(len(packet), 4*int(packet[0]&0xf)):]
	case *unix.SockaddrInet6:
		addr = netip.AddrFrom16(from.Addr)
	}
	if !addr.IsValid() || len(packet) < 2 {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(packet)), true
}

func (t rawTap) Close() {
	for _, fd := range t {
		_ = unix.Close(fd)
	}
}
