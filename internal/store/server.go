package store

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// server answers other processes from the holder's engine. Each connection has
// its own goroutine and holds no lock while it reads or writes, so a client
// that is stopped delays nobody.
type server struct {
	dir      string
	engine   *engine
	listener net.Listener
	stop     context.CancelFunc
	wg       sync.WaitGroup
}

func serve(dir string, e *engine) (*server, error) {
	l, err := listen(dir)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{dir: dir, engine: e, listener: l, stop: stop}
	s.wg.Go(func() { s.accept(ctx) })
	return s, nil
}

// close drops every connection and waits for its goroutine. A client that is
// left without an answer asks the next holder.
func (s *server) close() {
	_ = s.listener.Close()
	_ = os.Remove(filepath.Join(s.dir, socketName))
	s.stop()
	s.wg.Wait()
}

func (s *server) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		switch {
		case err == nil:
			s.wg.Go(func() { s.converse(ctx, conn) })
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, most likely
			time.Sleep(maxPause)
		}
	}
}

func (s *server) converse(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	in := bufio.NewReader(conn)
	out := append([]byte(greeting), protocolVersion)
	for {
		if _, err := conn.Write(out); err != nil {
			return
		}
		body, err := readFrame(in)
		if err != nil {
			return
		}
		resp := s.answer(ctx, body)
		// Our closing and the client's deadline are not the store's answer. The
		// client knows what to do about each.
		if ctx.Err() != nil || errors.Is(resp.err, context.DeadlineExceeded) {
			return
		}
		out = resp.frame()
	}
}

func (s *server) answer(ctx context.Context, body []byte) response {
	req, err := parseRequest(body)
	if err != nil {
		return response{err: err}
	}
	// A holder that was stopped must not apply what its sender has given up on.
	ctx, cancel := context.WithDeadline(ctx, req.deadline)
	defer cancel()
	entries, err := s.engine.do(ctx, req)
	return response{entries: entries, err: err}
}
