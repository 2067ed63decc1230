//go:build linux && (amd64 || arm64)

package supervisor

import "golang.org/x/sys/unix"

// TapFamilies are the families of addresses that have a raw socket in a tap, in the order in which those are sent.
var TapFamilies = [...]int{unix.AF_INET, unix.AF_INET6}

// sendTap sends the host a raw socket that receives the kernel's refusals of connections. The tap only serves advice,
// so on a system that has no such socket the host gets a message without one, and the program still starts.
func sendTap(family int) error {
	fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_TCP)
	if err == nil {
		defer closeFD(fd)
		filter := refusalFilter(family)
		err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	}
	if err != nil {
		_, err = unix.Write(controlFD, []byte{0})
		return err
	}
	return send(fd)
}

// refusalFilter returns a filter that passes only the answer to a SYN for a closed port. RFC 9293 gives that packet
// the flags RST and ACK and the sequence number 0, which tells it from the reset of an open connection.
func refusalFilter(family int) []unix.SockFilter {
	const (
		sequenceAt, flagsAt = 4, 13
		resetAndAck         = 0x14
		// keep is enough bytes for the longest IPv4 header and the TCP ports.
		keep = 64
	)
	// The first step loads the offset of the TCP header. An IPv6 socket is shown no IP header.
	findHeader := unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_IMM}
	if family == unix.AF_INET {
		findHeader = unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}
	}
	return []unix.SockFilter{
		findHeader,
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: flagsAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: resetAndAck, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_IND, K: sequenceAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: 0, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: keep},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
}
