package sandbox

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// ProxyAddress is where a program finds the proxy, in its own network namespace. If the program has no namespace, or
// the port is one of [Program.Ports], another address replaces this one in the program's environment.
const ProxyAddress = "127.0.0.1:3128"

// Sockets are the host's ends of a program's network.
type Sockets struct {
	// Proxy takes the connections that the program makes to ProxyAddress.
	Proxy net.Listener
	// Direct takes the connections that the program makes to each of [Program.Ports], at any address. Names takes
	// its DNS queries. Both are nil if the program has no network namespace.
	Direct []net.Listener
	Names  net.PacketConn
	// Tap is nil unless Program.Watch is set, and the system lets the host see into the program's network namespace.
	Tap Tap
}

// A Tap sees the connections that the kernel refuses in a program's network namespace, because nothing listens at
// their port. It is not safe for concurrent use.
type Tap interface {
	// Refused returns where the connections were going that have been refused since the last call, which includes every
	// refusal that the program has heard of. It does not wait. The kernel keeps a few hundred, and drops later ones.
	Refused() []netip.AddrPort
	Close()
}

// Sockets returns the program's sockets, which the caller closes. Proxy is nil if Program.Proxy was not set, and the
// others are too unless Program.Watch was.
func (f *ProcessTree) Sockets() Sockets { return f.sockets }

// Close closes those of the sockets that are not nil.
func (s Sockets) Close() {
	if s.Proxy != nil {
		_ = s.Proxy.Close()
	}
	if s.Names != nil {
		_ = s.Names.Close()
	}
	if s.Tap != nil {
		s.Tap.Close()
	}
	for _, l := range s.Direct {
		_ = l.Close()
	}
}

// withProxyAt returns env with address in place of ProxyAddress.
func withProxyAt(env []string, address string) []string {
	moved := make([]string, len(env))
	for i, entry := range env {
		moved[i] = strings.ReplaceAll(entry, ProxyAddress, address)
	}
	return moved
}

// withHostProxy calls start for a program that has no network namespace. If the program has a proxy, that
// listens on a free loopback port of the host's.
func withHostProxy(p Program, start func(env []string) (*ProcessTree, error)) (*ProcessTree, error) {
	if !p.Proxy {
		return start(p.Env)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the proxy: %w", err)
	}
	address := listener.Addr().String()
	if p.ProxyLogin != "" {
		address = p.ProxyLogin + "@" + address
	}
	f, err := start(withProxyAt(p.Env, address))
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	f.sockets.Proxy = listener
	return f, nil
}
