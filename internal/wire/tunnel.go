package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
)

const (
	// MaxTCPData is the most bytes that one read or write of the tcp binding carries.
	MaxTCPData = 64 << 10
	// MaxTunnels is how many connections a process may have open. With a read and a write waiting on each,
	// they take 36 MiB of the stream's 64 MiB budget, so the process's other requests still go through.
	MaxTunnels = 64
)

// lastTunnelID is shared by all sets of tunnels, so that an id from before a grant changed never names a
// later connection.
var lastTunnelID atomic.Uint64

// Tunnels serves the open connections of the tcp binding, for the host and for sdktest. Each connection
// belongs to the process that opened it: no other process can use it, and it is closed when its owner
// ends. The zero value is ready, and it is safe for concurrent use.
type Tunnels struct {
	mu     sync.Mutex
	open   map[uint64]*tunnel
	closed bool
}

type tunnel struct {
	owner            *Conn
	conn             net.Conn // conn is nil until the dial ends, and is set under Tunnels.mu.
	removed          chan struct{}
	reading, writing sync.Mutex
}

var errTunnelGone = Errorf(CodeNotFound, "the connection is closed, or its grant has changed")

// Open calls dial and keeps the connection for owner, unless owner already has [MaxTunnels] open.
func (t *Tunnels) Open(owner *Conn, dial func() (net.Conn, error)) (*TCPTunnel, error) {
	id, tun := lastTunnelID.Add(1), &tunnel{owner: owner, removed: make(chan struct{})}
	if err := t.reserve(id, tun); err != nil {
		return nil, err
	}
	conn, err := dial()
	if err != nil {
		t.remove(id)
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open[id] == nil {
		return nil, errors.Join(errTunnelGone, conn.Close())
	}
	tun.conn = conn
	go func() {
		select {
		case <-owner.Done():
			t.remove(id)
		case <-tun.removed:
		}
	}()
	return &TCPTunnel{Id: id}, nil
}

func (t *Tunnels) reserve(id uint64, tun *tunnel) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return errTunnelGone
	}
	held := 0
	for _, other := range t.open {
		if other.owner == tun.owner {
			held++
		}
	}
	if held >= MaxTunnels {
		return Errorf(CodeDenied, "the package has %d connections open, which is the limit; close some", held)
	}
	if t.open == nil {
		t.open = map[uint64]*tunnel{}
	}
	t.open[id] = tun
	return nil
}

func (t *Tunnels) remove(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(id)
}

func (t *Tunnels) removeLocked(id uint64) {
	tun := t.open[id]
	if tun == nil {
		return
	}
	delete(t.open, id)
	close(tun.removed)
	if tun.conn != nil {
		_ = tun.conn.Close() // The socket is released even if Close fails.
	}
}

// Close closes every connection, and makes later calls to Open fail.
func (t *Tunnels) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for id := range t.open {
		t.removeLocked(id)
	}
}

// A Decoder is the part of a [Request] that [Tunnels.Serve] needs. The host passes its own wrapper of one.
type Decoder interface {
	Decode(proto.Message) error
	Unknown() error
}

// Serve performs op, which is "read", "write", "shutdown" or "close", on one of owner's connections.
func (t *Tunnels) Serve(ctx context.Context, owner *Conn, op string, req Decoder) (proto.Message, error) {
	if op != "read" && op != "write" && op != "shutdown" && op != "close" {
		return nil, req.Unknown()
	}
	var m TCPData // A TCPTunnel decodes as a TCPData with no data, so one type serves every op.
	if err := req.Decode(&m); err != nil {
		return nil, err
	}
	id := m.GetId()
	t.mu.Lock()
	tun := t.open[id]
	usable := tun != nil && tun.owner == owner && tun.conn != nil
	t.mu.Unlock()
	if !usable {
		return nil, errTunnelGone
	}
	// A cancelled read or write may already have moved bytes, so a cancellation closes the connection.
	defer context.AfterFunc(ctx, func() { t.remove(id) })()
	switch op {
	case "read":
		return tun.read()
	case "write":
		return &Empty{}, tun.write(m.GetData())
	case "shutdown":
		return &Empty{}, tun.shutdown()
	default:
		t.remove(id)
		return &Empty{}, nil
	}
}

var tunnelBuffers = sync.Pool{New: func() any { return new([MaxTCPData]byte) }}

func (t *tunnel) read() (*TCPData, error) {
	if !t.reading.TryLock() {
		return nil, Errorf(CodeBusy, "the connection has a read in flight")
	}
	defer t.reading.Unlock()
	buf := tunnelBuffers.Get().(*[MaxTCPData]byte)
	defer tunnelBuffers.Put(buf)
	n, err := io.ReadAtLeast(t.conn, buf[:], 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &TCPData{Data: append([]byte(nil), buf[:n]...)}, nil
}

func (t *tunnel) write(data []byte) error {
	if len(data) > MaxTCPData {
		return Errorf(CodeTooLarge, "a write carries at most %d KiB", MaxTCPData>>10)
	}
	if !t.writing.TryLock() {
		return Errorf(CodeBusy, "the connection has a write in flight")
	}
	defer t.writing.Unlock()
	_, err := t.conn.Write(data)
	return err
}

func (t *tunnel) shutdown() error {
	if half, ok := t.conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.New("the connection cannot be closed by halves")
}
