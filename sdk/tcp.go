package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// Dial connects, through the host, to a HOST:PORT that the `tcp` grant names. It has the shape of
// [net.Dialer.DialContext], and network is "tcp". The host resolves the name, which a confined
// plugin cannot do.
//
// ctx must come from a call in flight. The connection outlives that call: it lasts until it is
// closed, the process ends or the grant changes. It has deadlines, and a CloseWrite method.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := dialTunnel(ctx, network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: tunnelAddr(address), Err: err}
	}
	return c, nil
}

func dialTunnel(ctx context.Context, network, address string) (*tunnel, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil, net.UnknownNetworkError(network)
	}
	type outcome struct {
		tunnel *tunnel
		err    error
	}
	// The dial is not cancelled with ctx, because the host might open the connection at that very moment, and
	// nobody would close it. The host gives up on the dial when the tool's call ends.
	done := make(chan outcome)
	go func() {
		var o outcome
		var id wire.TCPTunnel
		o.err = guest.Invoke(context.WithoutCancel(ctx), wire.MethodTCPDial, &wire.TCPDial{Address: []byte(address)}, &id)
		if o.err == nil {
			scope, _ := guest.ScopeOf(ctx) // The dial would have failed if ctx had no scope.
			o.tunnel = newTunnel(scope, &id, address)
		}
		select {
		case done <- o:
		case <-ctx.Done():
			if o.tunnel != nil {
				_ = o.tunnel.Close() // The caller has gone, so an error cannot be reported.
			}
		}
	}()
	select {
	case o := <-done:
		return o.tunnel, o.err
	case <-ctx.Done():
		if s, err := guest.ScopeOf(ctx); err == nil && s.Ended() {
			return nil, fmt.Errorf("%w: the call that it came with has ended: %w", ErrUnavailable, ctx.Err())
		}
		return nil, ctx.Err()
	}
}

// closeLinger is how long Close waits for a peer to take the last bytes that were written.
const closeLinger = time.Second

// A tunnel is a [net.Conn] for a socket that the host holds. It must support deadlines, but cancelling a
// read or write at the host closes the socket. So each direction is a [net.Pipe]. The plugin uses the near
// end, and a goroutine moves one chunk at a time between the far end and the host. These invariants follow:
//
//   - A deadline ends only the wait at the pipe. Bytes on their way stay there for the next Read.
//   - A slow reader on either side holds up the writer, with one chunk buffered.
//   - At most one read and one write are in flight on the stream.
type tunnel struct {
	id      *wire.TCPTunnel
	address tunnelAddr
	ctx     context.Context // ctx belongs to no tool call, and Close cancels it.
	cancel  context.CancelFunc
	in, out net.Conn // in and out are the plugin's ends of the two pipes.

	// Each goroutine sets its error before it closes its end of the pipe, so Read and Write need no lock.
	receiveErr, sendErr error
	sent                chan struct{} // sent is closed when the sending goroutine has ended.
	closing             sync.Once
}

func newTunnel(scope *guest.Scope, id *wire.TCPTunnel, address string) *tunnel {
	t := &tunnel{id: id, address: tunnelAddr(address), sent: make(chan struct{})}
	t.ctx, t.cancel = scope.Detach()
	var farIn, farOut net.Conn
	t.in, farIn = net.Pipe()
	t.out, farOut = net.Pipe()
	go func() {
		defer farIn.Close()
		t.receiveErr = t.receive(farIn)
	}()
	go func() {
		defer farOut.Close()
		defer close(t.sent)
		t.sendErr = t.send(farOut)
	}()
	return t
}

func (t *tunnel) receive(pipe net.Conn) error {
	for {
		var chunk wire.TCPData
		if err := guest.Invoke(t.ctx, wire.MethodTCPRead, t.id, &chunk); err != nil || len(chunk.GetData()) == 0 {
			return err
		}
		if _, err := pipe.Write(chunk.GetData()); err != nil {
			return err
		}
	}
}

func (t *tunnel) send(pipe net.Conn) error {
	buf := make([]byte, wire.MaxTCPData)
	for {
		n, err := pipe.Read(buf)
		if err != nil {
			return nil // The plugin has closed its end of the pipe, so everything is sent.
		}
		if n == 0 {
			continue
		}
		if err := guest.Invoke(t.ctx, wire.MethodTCPWrite, &wire.TCPData{Id: t.id.GetId(), Data: buf[:n]}, &wire.Empty{}); err != nil {
			return err
		}
	}
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.in.Read(p)
	if errors.Is(err, io.EOF) {
		if t.receiveErr == nil {
			return n, io.EOF
		}
		err = t.receiveErr
	}
	return n, t.failure("read", err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.out.Write(p)
	if err == nil {
		// The extra, empty write to the pipe returns when the sending goroutine reads again, which means that the
		// host has written p. If the deadline comes first, p will still be sent, so writing p counts as done.
		_, err = t.out.Write(nil)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return n, nil
		}
	}
	if errors.Is(err, io.ErrClosedPipe) {
		select {
		case <-t.sent:
			if t.sendErr != nil {
				err = t.sendErr
			}
		default:
		}
	}
	return n, t.failure("write", err)
}

// failure turns a pipe's error into the error that a real TCP connection would give.
func (t *tunnel) failure(op string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = os.ErrDeadlineExceeded
	case errors.Is(err, io.ErrClosedPipe), t.ctx.Err() != nil:
		err = net.ErrClosed
	}
	return &net.OpError{Op: op, Net: "tcp", Addr: t.address, Err: err}
}

// CloseWrite tells the peer that nothing more will be sent.
func (t *tunnel) CloseWrite() error {
	_ = t.out.Close() // Closing a pipe cannot fail.
	<-t.sent
	return t.failure("close", guest.Invoke(t.ctx, wire.MethodTCPShutdown, t.id, &wire.Empty{}))
}

func (t *tunnel) Close() error {
	err := t.failure("close", net.ErrClosed)
	t.closing.Do(func() {
		err = errors.Join(t.in.Close(), t.out.Close())
		select {
		case <-t.sent:
		case <-time.After(closeLinger):
		}
		// Asking the host to close the socket fails only if the tcp grant or the connection to the host has ended,
		// and either has closed the socket already.
		_ = guest.Invoke(t.ctx, wire.MethodTCPClose, t.id, &wire.Empty{})
		t.cancel()
	})
	return err
}

func (t *tunnel) SetDeadline(at time.Time) error {
	return errors.Join(t.SetReadDeadline(at), t.SetWriteDeadline(at))
}

// SetReadDeadline and SetWriteDeadline ignore the pipe's error. A pipe refuses a deadline once its far end
// is closed, but then it never blocks and needs no deadline.
func (t *tunnel) SetReadDeadline(at time.Time) error {
	_ = t.in.SetReadDeadline(at)
	return t.failure("set", t.ctx.Err())
}

func (t *tunnel) SetWriteDeadline(at time.Time) error {
	_ = t.out.SetWriteDeadline(at)
	return t.failure("set", t.ctx.Err())
}

// RemoteAddr is the address as it was dialled, so a driver that dials it again stays within the grant.
func (t *tunnel) RemoteAddr() net.Addr { return t.address }
func (t *tunnel) LocalAddr() net.Addr  { return tunnelAddr("frockhost:0") }

type tunnelAddr string

func (tunnelAddr) Network() string  { return "tcp" }
func (a tunnelAddr) String() string { return string(a) }
