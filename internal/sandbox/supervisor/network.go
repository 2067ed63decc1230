//go:build linux && (amd64 || arm64)

package supervisor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// loopbackIndex is the number of the loopback interface, in every network namespace.
	loopbackIndex = 1
	dnsPort       = 53
)

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// sendSockets makes the sockets at which the program reaches the host's proxy, and sends them to the host, which
// serves them. They belong to the program's network namespace, so nothing else can reach them.
func sendSockets(plan *Plan) {
	must("make every address local", routeToLoopback(unix.AF_INET))
	must("make every IPv6 address local", routeToLoopback(unix.AF_INET6))
	if proxy := plan.Listen; proxy.IsValid() {
		must("listen for the proxy", sendSocket(unix.AF_INET, unix.SOCK_STREAM, &unix.SockaddrInet4{Addr: proxy.Addr().As4(), Port: int(proxy.Port())}))
	}
	must("listen for lookups", sendSocket(unix.AF_INET, unix.SOCK_DGRAM, &unix.SockaddrInet4{Port: dnsPort}))
	for _, port := range plan.Ports {
		// In a new namespace, an IPv6 socket on every address takes IPv4 connections too.
		err := sendSocket(unix.AF_INET6, unix.SOCK_STREAM, &unix.SockaddrInet6{Port: int(port)})
		if errors.Is(err, unix.EAFNOSUPPORT) {
			err = sendSocket(unix.AF_INET, unix.SOCK_STREAM, &unix.SockaddrInet4{Port: int(port)})
		}
		must("listen on port "+strconv.Itoa(int(port)), err)
	}
	if plan.Tap {
		for _, family := range TapFamilies {
			must("watch for refused connections", sendTap(family))
		}
	}
}

// routeToLoopback makes every address of a family one of the namespace's own, as "ip route add local default dev lo"
// does. The kernel's answer is not read. If it refuses, as one without IPv6 does, those addresses stay unreachable.
func routeToLoopback(family uint8) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	request := struct {
		Header    unix.NlMsghdr
		Route     unix.RtMsg
		Attribute unix.RtAttr
		Interface uint32
	}{
		unix.NlMsghdr{Type: unix.RTM_NEWROUTE, Flags: unix.NLM_F_REQUEST | unix.NLM_F_CREATE},
		unix.RtMsg{Family: family, Table: unix.RT_TABLE_LOCAL, Protocol: unix.RTPROT_STATIC, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL},
		unix.RtAttr{Len: unix.SizeofRtAttr + 4, Type: unix.RTA_OIF},
		loopbackIndex,
	}
	request.Header.Len = uint32(binary.Size(request))
	message, err := binary.Append(nil, binary.NativeEndian, request)
	return cmp.Or(err, unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}))
}

// sendSocket sends the host a socket that is bound to address, and that listens if it is a stream.
func sendSocket(family, kind int, address unix.Sockaddr) error {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	err = unix.Bind(fd, address)
	if err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return err
	}
	return send(fd)
}

func closeFD(fd int) { _ = unix.Close(fd) }
