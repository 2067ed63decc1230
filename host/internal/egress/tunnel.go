package egress

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"
)

// halfClosedTimeout is how long a server may go on sending after the program has closed its side of a tunnel.
// The proxy cannot tell a half-close from a program that has gone.
const halfClosedTimeout = 30 * time.Second

// tunnelUse returns the log's entry for a tunnel to t.
func (p *Proxy) tunnelUse(t Target) Use {
	return Use{Target: "CONNECT " + t.String(), TCP: slices.Contains(p.tcp, t), Effect: true}
}

// dialTunnel checks and logs a tunnel to t, and returns the connection to the server.
func (p *Proxy) dialTunnel(t Target) (net.Conn, error) {
	use := p.tunnelUse(t)
	routes := slices.DeleteFunc(p.routesTo(t), func(r *Route) bool { return !r.Grant.Tunnels() })
	if !use.TCP && len(routes) == 0 {
		return nil, Denial{Target: t}.errorf("no http grant names %s, and no tcp grant does", t)
	}
	if err := p.depart(use); err != nil {
		return nil, err
	}
	server, err := p.config.Network.Dial(p.life, t, func(a netip.Addr) bool {
		// A tcp grant has no list of addresses, and allows whatever its name resolves to.
		return use.TCP || slices.ContainsFunc(routes, func(r *Route) bool { return r.Rule.Admits(a) })
	})
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return nil, routes[0].Rule.refusal(refused)
	}
	return server, err
}

// splice copies bytes both ways until the server has finished or the proxy is closed. It closes both connections.
func (p *Proxy) splice(client, server net.Conn) {
	defer p.closeAtEnd(server)()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(server, client)
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = server.SetReadDeadline(time.Now().Add(halfClosedTimeout))
	}()
	// An error only means that one end broke off, which ends the tunnel as usual.
	_, _ = io.Copy(client, server)
	_, _ = client.Close(), server.Close()
	<-sent
}
