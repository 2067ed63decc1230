//go:build amd64 || arm64

package sandbox

import (
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/frockhost/frockhost/internal/sandbox/supervisor"
)

// planNetwork has the supervisor make p's sockets, and show p the files that lead it to them.
func planNetwork(p *Program, plan *supervisor.Plan) {
	proxy := netip.MustParseAddrPort(ProxyAddress)
	for slices.Contains(p.Ports, proxy.Port()) {
		proxy = netip.AddrPortFrom(proxy.Addr(), proxy.Port()+1)
	}
	if p.Proxy {
		plan.Listen, plan.Ports, plan.Env = proxy, p.Ports, withProxyAt(plan.Env, proxy.String())
	}
	plan.Tap = p.Watch
	for path, source := range p.Replaced {
		// Where a file is missing, resolvers assume what its replacement would say.
		if r := trace(path); r.err == nil {
			plan.Mounts = append(plan.Mounts, supervisor.Mount{Path: r.end, Kind: supervisor.Visible, Source: source, Optional: true})
		}
	}
}

// receiveSockets takes the program's sockets from the supervisor, in the order in which it sends them.
func (f *ProcessTree) receiveSockets(control *net.UnixConn, plan *supervisor.Plan) (err error) {
	if plan.Listen.IsValid() {
		f.sockets.Proxy, err = receiveSocket(control, net.FileListener)
		if err != nil {
			return err
		}
	}
	f.sockets.Names, err = receiveSocket(control, net.FilePacketConn)
	if err != nil {
		return err
	}
	for range plan.Ports {
		l, err := receiveSocket(control, net.FileListener)
		if err != nil {
			return err
		}
		f.sockets.Direct = append(f.sockets.Direct, l)
	}
	if plan.Tap {
		f.sockets.Tap, err = receiveTap(control)
	}
	return err
}

func receiveSocket[T any](control *net.UnixConn, open func(*os.File) (T, error)) (socket T, err error) {
	fd, err := receive(control)
	if err != nil {
		return socket, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return open(file)
}
