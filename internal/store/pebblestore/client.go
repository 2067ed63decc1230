package pebblestore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

// maxConns limits the connections to the holder, and so the requests that one process has in flight.
const maxConns = 32

// A client sends requests to whichever process holds the database. A connection carries one request at a
// time, so a large request holds up no other.
type client struct {
	dir   string
	slots chan struct{}

	mu     sync.Mutex
	idle   []*clientConn
	closed bool
}

type clientConn struct {
	net.Conn
	in      *bufio.Reader
	greeted bool
}

// roundTrip makes one attempt at sending req and reading the response. An error means that no answer came,
// and req.resent then says whether a holder may have received the request.
func (c *client) roundTrip(ctx context.Context, req *request) (response, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return response{}, ctx.Err()
	}
	conn, err := c.take(ctx)
	if err != nil {
		return response{}, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	resp, err := conn.exchange(req)
	if intact := stop(); intact && err == nil {
		c.keep(conn)
		return resp, nil
	}
	_ = conn.Close()
	if err != nil {
		c.dropIdle() // The idle connections lead to the process that has just failed to answer.
	}
	return resp, err
}

func (c *client) take(ctx context.Context) (*clientConn, error) {
	c.mu.Lock()
	if n := len(c.idle); n > 0 {
		conn := c.idle[n-1]
		c.idle = c.idle[:n-1]
		c.mu.Unlock()
		return conn, nil
	}
	c.mu.Unlock()
	conn, err := dial(ctx, c.dir)
	if err != nil {
		return nil, err
	}
	return &clientConn{Conn: conn, in: bufio.NewReader(conn)}, nil
}

func (c *client) keep(conn *clientConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		_ = conn.Close()
		return
	}
	c.idle = append(c.idle, conn)
}

func (c *client) dropIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
	c.idle = nil
}

// close closes the idle connections now. Each busy connection is closed when its request ends.
func (c *client) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.dropIdle()
}

func (c *clientConn) exchange(req *request) (response, error) {
	if !c.greeted {
		var hello [len(greeting) + 1]byte
		if _, err := io.ReadFull(c.in, hello[:]); err != nil {
			return response{}, err
		}
		if version := hello[len(greeting)]; string(hello[:len(greeting)]) != greeting || version != protocolVersion {
			return response{}, fmt.Errorf("%w (%d, not %d)", errProtocol, version, protocolVersion)
		}
		c.greeted = true
	}
	frame, resent := req.frame(), req.resent
	req.resent = true
	if _, err := c.Write(frame); err != nil {
		return response{}, err
	}
	body, err := readFrame(c.in)
	if err != nil {
		return response{}, err
	}
	resp, err := parseResponse(body)
	if errors.Is(resp.err, errExpired) {
		req.resent = resent // The expired request was not run, so a retry need not be treated as a repeat.
		return response{}, errExpired
	}
	return resp, err
}
