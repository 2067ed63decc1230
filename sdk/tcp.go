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
	// The request is not cancelled with ctx, or a connection made at that moment would have no owner.
	// The host gives up on it when the call ends.
	done := make(chan outcome)
	go func() {
		var o outcome
		var id wire.TCPTunnel
		if o.err = invoke(context.WithoutCancel(ctx), wire.MethodTCPDial, &wire.TCPDial{Address: []byte(address)}, &id); o.err == nil {
			s, _ := scopeOf(ctx) // invoke has found it
			o.tunnel = newTunnel(s.conn, &id, address)
		}
		select {
		case done <- o:
		case <-ctx.Done():
			if o.tunnel != nil {
				_ = o.tunnel.Close() // nobody is left to tell
			}
		}
	}()
	select {
	case o := <-done:
		return o.tunnel, o.err
	case <-ctx.Done():
		if s, err := scopeOf(ctx); err == nil && s.call.Err() != nil {
			return nil, fmt.Errorf("%w: the call that it came with has ended: %w", ErrUnavailable, ctx.Err())
		}
		return nil, ctx.Err()
	}
}

// closeLinger is how long Close waits for a peer to take the last bytes that were written.
const closeLinger = time.Second

// A tunnel is a connection that the host holds. Each direction is a [net.Pipe] with a goroutine that
// moves one chunk at a time between its far end and the host. So:
//
//   - A deadline ends only the wait at the pipe. Bytes on their way stay there for the next Read.
//   - A slow reader on either side holds up the writer, with one chunk buffered.
//   - At most one read and one write are in flight on the stream.
type tunnel struct {
	id      *wire.TCPTunnel
	address tunnelAddr
	ctx     context.Context // belongs to no call, and ends with Close
	cancel  context.CancelFunc
	in, out net.Conn // the near ends

	// Each error is set before its goroutine closes the far end.
	receiveErr, sendErr error
	sent                chan struct{} // closed when sending has ended
	closing             sync.Once
}

func newTunnel(conn *wire.Conn, id *wire.TCPTunnel, address string) *tunnel {
	t := &tunnel{id: id, address: tunnelAddr(address), sent: make(chan struct{})}
	life, cancel := context.WithCancel(context.Background())
	t.ctx, t.cancel = context.WithValue(life, scopeKey{}, &scope{call: life, conn: conn}), cancel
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
		if err := invoke(t.ctx, wire.MethodTCPRead, t.id, &chunk); err != nil || len(chunk.GetData()) == 0 {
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
			return nil // the near end is closed
		}
		if n == 0 {
			continue
		}
		if err := invoke(t.ctx, wire.MethodTCPWrite, &wire.TCPData{Id: t.id.GetId(), Data: buf[:n]}, &wire.Empty{}); err != nil {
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
		// An empty write returns when the goroutine is back for more, so the host has written p. If the
		// deadline comes first, p is on its way nonetheless.
		if _, err = t.out.Write(nil); errors.Is(err, os.ErrDeadlineExceeded) {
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

// failure gives err the form that a TCP connection's has.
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
	_ = t.out.Close() // closing a pipe cannot fail
	<-t.sent
	return t.failure("close", invoke(t.ctx, wire.MethodTCPShutdown, t.id, &wire.Empty{}))
}

func (t *tunnel) Close() error {
	err := t.failure("close", net.ErrClosed)
	t.closing.Do(func() {
		err = errors.Join(t.in.Close(), t.out.Close())
		select {
		case <-t.sent:
		case <-time.After(closeLinger):
		}
		// If this fails, the grant or the stream has ended, and the connection with it.
		_ = invoke(t.ctx, wire.MethodTCPClose, t.id, &wire.Empty{})
		t.cancel()
	})
	return err
}

func (t *tunnel) SetDeadline(at time.Time) error {
	return errors.Join(t.SetReadDeadline(at), t.SetWriteDeadline(at))
}

// A pipe refuses a deadline once its far end is closed. It then never blocks, so none is needed.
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
