package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// tlsHandshake is the first byte that a TLS client sends, and begins no HTTP request.
	tlsHandshake = 0x16
	// acceptPause is the wait after a failed accept, as when the host has run out of descriptors.
	acceptPause = 100 * time.Millisecond
)

// closeAtEnd closes c when the proxy is closed or when the returned function is called, whichever is first.
func (p *Proxy) closeAtEnd(c io.Closer) (closeNow func()) {
	stop := context.AfterFunc(p.life, func() { _ = c.Close() })
	return func() {
		stop()
		_ = c.Close()
	}
}

// acceptDirect serves the connections that a program makes to one port without using the proxy variables.
func (p *Proxy) acceptDirect(l net.Listener) {
	defer p.closeAtEnd(l)()
	for p.life.Err() == nil {
		client, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		p.serving.Go(func() {
			defer p.closeAtEnd(client)()
			p.serveStream(client, p.meantBy(client.LocalAddr()))
		})
	}
}

// loopbackNames are the names of a machine's own address. A program may try any of them for localhost.
var loopbackNames = []string{"localhost", "127.0.0.1", "::1"}

// IsLoopbackName reports whether host is one of the names that a program may use for localhost.
func IsLoopbackName(host string) bool { return slices.Contains(loopbackNames, host) }

// meantBy returns the target that a program meant when it connected to an address in its namespace.
func (p *Proxy) meantBy(local net.Addr) Target {
	// The address of a TCP connection always parses.
	at, _ := netip.ParseAddrPort(local.String())
	t := Target{Host: p.names.nameOf(at.Addr().Unmap()), Port: at.Port()}
	if !IsLoopbackName(t.Host) {
		return t
	}
	for _, name := range slices.Concat([]string{t.Host}, loopbackNames) {
		alias := Target{Host: name, Port: t.Port}
		routes := p.routesTo(alias)
		if slices.Contains(p.tcp, alias) || len(routes) > 0 && !routes[0].Rule.wildcard {
			return alias
		}
	}
	return t
}

// inspects reports whether the grant for t needs the proxy to read each request, and so to end TLS.
func (p *Proxy) inspects(t Target) bool {
	routes := p.routesTo(t)
	return len(routes) > 0 && !routes[0].Grant.Tunnels() && !slices.Contains(p.tcp, t)
}

// serveStream serves a connection on which the program believes that it speaks to t, until the connection ends.
func (p *Proxy) serveStream(client net.Conn, t Target) {
	// Only under an http grant is the client sure to speak first. A database may wait for its server's greeting.
	if len(p.routesTo(t)) > 0 && !slices.Contains(p.tcp, t) {
		peeked := bufio.NewReader(client)
		client = bufferedConn{client, peeked}
		// Setting a deadline fails only on a closed connection, where the read fails too.
		_ = client.SetReadDeadline(time.Now().Add(idleTimeout))
		first, err := peeked.Peek(1)
		_ = client.SetReadDeadline(time.Time{})
		switch {
		case err != nil:
			return
		case first[0] != tlsHandshake:
			p.serveRequests(client, origin{"http", t})
			return
		case p.inspects(t):
			p.serveTLS(client, t)
			return
		}
	}
	server, err := p.dialTunnel(t)
	if err != nil {
		p.failed(p.tunnelUse(t), err)
		return
	}
	p.splice(client, server)
}

// A bufferedConn is a connection of which some bytes have already been read into a buffer.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }

// serveTLS answers the program's handshake as t would, and serves the requests inside.
func (p *Proxy) serveTLS(client net.Conn, t Target) {
	secure := tls.Server(client, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.authority.issue(t.Host) },
	})
	ctx, cancel := context.WithTimeout(p.life, idleTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		p.failed(p.tunnelUse(t), fmt.Errorf("TLS failed (%w); under a grant with methods, headers or a caFile, "+
			"the program must speak HTTP/1.1 and trust the certificates in $SSL_CERT_FILE", err))
		return
	}
	p.serveRequests(secure, origin{"https", t})
}

// An origin is where HTTP requests go.
type origin struct {
	scheme string
	Target
}

// serveRequests has the proxy's HTTP server read requests for o from client, and waits until the connection ends.
func (p *Proxy) serveRequests(client net.Conn, o origin) {
	ended, end := context.WithCancel(p.life)
	defer end()
	// Serve returns as soon as it has taken the one connection, which it goes on serving.
	_ = p.server.Serve(&soleListener{conn: &originConn{client, o, end}})
	<-ended.Done()
}

// An originConn is a connection whose requests all go to one origin.
type originConn struct {
	net.Conn
	origin origin
	closed context.CancelFunc
}

func (c *originConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

type originKey struct{}

// withOrigin puts the origin of a connection, if it has one, into the context of its requests.
func withOrigin(ctx context.Context, c net.Conn) context.Context {
	if bound, ok := c.(*originConn); ok {
		return context.WithValue(ctx, originKey{}, bound.origin)
	}
	return ctx
}

// A soleListener accepts one connection that is already open, and then acts as if it were closed.
type soleListener struct {
	conn net.Conn
	once sync.Once
}

func (l *soleListener) Accept() (conn net.Conn, err error) {
	err = net.ErrClosed
	l.once.Do(func() { conn, err = l.conn, nil })
	return conn, err
}

func (l *soleListener) Addr() net.Addr { return l.conn.LocalAddr() }

func (*soleListener) Close() error { return nil }
