package pebblestore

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

	mu sync.Mutex
	// attached counts the clients that the holder stays for, and begins with
	// whoever made it the holder. Once it is zero it never rises.
	attached int
	// deserted gets the connection of the last client to leave, still open.
	deserted chan net.Conn
}

func serve(dir string, e *engine) (*server, error) {
	l, err := listen(dir)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{dir: dir, engine: e, listener: l, stop: stop, attached: 1, deserted: make(chan net.Conn, 1)}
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
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	attached := s.answerAll(ctx, conn)
	stop()
	if attached {
		s.leave(conn)
	} else {
		_ = conn.Close()
	}
}

// answerAll returns when conn or the server ends, and says whether conn was an attachment.
func (s *server) answerAll(ctx context.Context, conn net.Conn) (attached bool) {
	in := bufio.NewReader(conn)
	out := append([]byte(greeting), protocolVersion)
	for {
		if _, err := conn.Write(out); err != nil {
			return attached
		}
		body, err := readFrame(in)
		if err != nil {
			return attached
		}
		var resp response
		req, err := parseRequest(body)
		switch {
		case err != nil:
			resp.err = err
		case req.kind != kindAttach:
			resp = s.answer(ctx, req)
		case attached || s.join():
			attached = true
		default:
			return false // the holder is about to end
		}
		// Our closing is not the store's answer. The client asks the next holder.
		if ctx.Err() != nil {
			return attached
		}
		out = resp.frame()
	}
}

func (s *server) answer(ctx context.Context, req *request) response {
	// A holder that was stopped must not apply what its sender has given up on.
	ctx, cancel := context.WithDeadline(ctx, req.deadline)
	defer cancel()
	entries, err := s.engine.do(ctx, req)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errExpired
	}
	return response{entries: entries, err: err}
}

// join counts one more attached client, unless the last has already left.
func (s *server) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attached == 0 {
		return false
	}
	s.attached++
	return true
}

// leave ends an attachment. The last stays open, so that its client can wait
// for the database to be closed.
func (s *server) leave(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attached--
	if s.attached == 0 {
		s.deserted <- conn
	} else {
		_ = conn.Close()
	}
}
