// Package tunnel holds the connections of the tcp binding, for the host and for sdktest.
package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// lastID is shared by all tables, so an id from before a grant changed never means a later connection.
var lastID atomic.Uint64

// A Table holds connections. Each belongs to the process that opened it: no other can use it, and it
// is closed when that process ends. The zero Table is ready, and it is safe for concurrent use.
type Table struct {
	mu     sync.Mutex
	open   map[uint64]*tunnel
	closed bool
}

type tunnel struct {
	owner            *wire.Conn
	conn             net.Conn // nil during the dial; set under the table's lock
	removed          chan struct{}
	reading, writing sync.Mutex
}

var errGone = wire.Errorf(wire.CodeNotFound, "the connection is closed, or its grant has changed")

// Open adds the connection that dial makes, if owner may have one more.
func (t *Table) Open(owner *wire.Conn, dial func() (net.Conn, error)) (*wire.TCPTunnel, error) {
	id, tun := lastID.Add(1), &tunnel{owner: owner, removed: make(chan struct{})}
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
		return nil, errors.Join(errGone, conn.Close())
	}
	tun.conn = conn
	go func() {
		select {
		case <-owner.Done():
			t.remove(id)
		case <-tun.removed:
		}
	}()
	return &wire.TCPTunnel{Id: id}, nil
}

func (t *Table) reserve(id uint64, tun *tunnel) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return errGone
	}
	held := 0
	for _, other := range t.open {
		if other.owner == tun.owner {
			held++
		}
	}
	if held >= wire.MaxTunnels {
		return wire.Errorf(wire.CodeDenied, "the package has %d connections open, which is the limit; close some", held)
	}
	if t.open == nil {
		t.open = map[uint64]*tunnel{}
	}
	t.open[id] = tun
	return nil
}

func (t *Table) remove(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(id)
}

func (t *Table) removeLocked(id uint64) {
	tun := t.open[id]
	if tun == nil {
		return
	}
	delete(t.open, id)
	close(tun.removed)
	if tun.conn != nil {
		_ = tun.conn.Close() // it is released either way
	}
}

// Close closes every connection, and admits no more.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for id := range t.open {
		t.removeLocked(id)
	}
}

// A Request is a request on an open connection.
type Request interface {
	Decode(proto.Message) error
	Unknown() error
}

// Serve does op, which is "read", "write", "shutdown" or "close", for owner.
func (t *Table) Serve(ctx context.Context, owner *wire.Conn, op string, req Request) (proto.Message, error) {
	if op != "read" && op != "write" && op != "shutdown" && op != "close" {
		return nil, req.Unknown()
	}
	var m wire.TCPData // a TCPTunnel is one without data
	if err := req.Decode(&m); err != nil {
		return nil, err
	}
	id := m.GetId()
	t.mu.Lock()
	tun := t.open[id]
	usable := tun != nil && tun.owner == owner && tun.conn != nil
	t.mu.Unlock()
	if !usable {
		return nil, errGone
	}
	// Bytes may have moved by the time of a cancellation, so the connection cannot go on after one.
	defer context.AfterFunc(ctx, func() { t.remove(id) })()
	switch op {
	case "read":
		return tun.read()
	case "write":
		return &wire.Empty{}, tun.write(m.GetData())
	case "shutdown":
		return &wire.Empty{}, tun.shutdown()
	default:
		t.remove(id)
		return &wire.Empty{}, nil
	}
}

var buffers = sync.Pool{New: func() any { return new([wire.MaxTCPData]byte) }}

func (t *tunnel) read() (*wire.TCPData, error) {
	if !t.reading.TryLock() {
		return nil, wire.Errorf(wire.CodeBusy, "the connection has a read in flight")
	}
	defer t.reading.Unlock()
	buf := buffers.Get().(*[wire.MaxTCPData]byte)
	defer buffers.Put(buf)
	n, err := io.ReadAtLeast(t.conn, buf[:], 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &wire.TCPData{Data: append([]byte(nil), buf[:n]...)}, nil
}

func (t *tunnel) write(data []byte) error {
	if len(data) > wire.MaxTCPData {
		return wire.Errorf(wire.CodeTooLarge, "a write carries at most %d KiB", wire.MaxTCPData>>10)
	}
	if !t.writing.TryLock() {
		return wire.Errorf(wire.CodeBusy, "the connection has a write in flight")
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
