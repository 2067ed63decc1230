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

// A server answers the requests of other processes from the holder's engine. Each connection has its own
// goroutine, which holds no lock while it reads or writes, so a suspended client delays no other.
type server struct {
	dir      string
	engine   *engine
	listener net.Listener
	stop     context.CancelFunc
	wg       sync.WaitGroup

	mu sync.Mutex
	// attached counts the clients that keep a detached holder running. It starts at one, for the process that
	// started the holder. Once the count reaches zero the holder is ending, and no client can attach.
	attached int
	// lastClient receives the connection of the last client to stop using a detached holder. The connection is
	// still open, so that the client can wait on it until the database is closed.
	lastClient chan net.Conn
}

func serve(dir string, e *engine) (*server, error) {
	l, err := listen(dir)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{dir: dir, engine: e, listener: l, stop: stop, attached: 1, lastClient: make(chan net.Conn, 1)}
	s.wg.Go(func() { s.accept(ctx) })
	return s, nil
}

// close closes every connection and waits for the goroutines that serve them. A client that is left without
// an answer sends its request to the next holder.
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
			s.wg.Go(func() { s.serveConn(ctx, conn) })
		case errors.Is(err, net.ErrClosed):
			return
		default: // The process is most likely out of file descriptors, so wait for some to be freed.
			time.Sleep(maxPause)
		}
	}
}

func (s *server) serveConn(ctx context.Context, conn net.Conn) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	attached := s.answerAll(ctx, conn)
	stop()
	if attached {
		s.leave(conn)
	} else {
		_ = conn.Close()
	}
}

// answerAll answers requests until conn or the server ends. It reports whether the client attached itself
// through conn.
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
			return false // This process is about to exit, so the client must start another to hold the store.
		}
		// If the server is closing, the response may only say that it was cancelled. Sending nothing makes
		// the client ask the next holder.
		if ctx.Err() != nil {
			return attached
		}
		out = resp.frame()
	}
}

func (s *server) answer(ctx context.Context, req *request) response {
	// The deadline keeps a holder that was suspended from applying a batch that the sender has given up on.
	ctx, cancel := context.WithDeadline(ctx, req.deadline)
	defer cancel()
	entries, err := s.engine.do(ctx, req)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errExpired
	}
	return response{entries: entries, err: err}
}

// join counts one more client that keeps this process running. It reports false if the last client has already
// left.
func (s *server) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attached == 0 {
		return false
	}
	s.attached++
	return true
}

// leave ends a client's attachment. The last client's connection stays open, so that the client can wait on
// it until the database is closed.
func (s *server) leave(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attached--
	if s.attached == 0 {
		s.lastClient <- conn
	} else {
		_ = conn.Close()
	}
}
