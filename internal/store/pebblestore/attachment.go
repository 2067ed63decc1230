package pebblestore

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

// errNoHolderProcess says that no detached holder could be started. Most often the cause is a database that
// does not open.
var errNoHolderProcess = errors.New("the store's own process failed")

// An attachment is a connection that carries no requests and only keeps a detached holder running. A
// goroutine of its own makes and watches the connection, so that cancelling a request does not interrupt the
// start of a holder.
type attachment struct {
	// settled is closed once the holder counts this DB as a client, or once attaching has failed with err.
	settled chan struct{}
	err     error
	// ended is closed once the connection is gone. If this DB was the last client, the holder has closed the
	// database by then.
	ended chan struct{}
}

// awaitHolder returns nil once a holder counts this DB among its clients. It starts a holder if none is
// running.
func (db *DB) awaitHolder(ctx context.Context) error {
	a := db.currentAttachment()
	if a == nil {
		return store.ErrClosed
	}
	select {
	case <-a.settled:
		return a.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// currentAttachment returns the DB's attachment to its holder, and begins a new one if the previous one has
// ended. It returns nil after Close.
func (db *DB) currentAttachment() *attachment {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.life.Err() != nil {
		return nil
	}
	if db.attachment != nil {
		select {
		case <-db.attachment.ended:
		default:
			return db.attachment
		}
	}
	db.attachment = &attachment{settled: make(chan struct{}), ended: make(chan struct{})}
	go db.attachment.run(db.life, db.dir, db.opts.Timeout)
	return db.attachment
}

func (a *attachment) run(life context.Context, dir string, grace time.Duration) {
	err := a.attach(life, dir, grace)
	// ended is closed before settled, so that a request that sees the failure and retries gets a new
	// attachment.
	close(a.ended)
	if err != nil {
		a.err = err
		close(a.settled)
	}
}

// attach connects to the holder of dir, starting one if none answers, and stays connected until the holder
// ends or life is cancelled. After a cancellation, attach waits up to grace for the holder to close the
// database. An error means that the attachment was never made.
func (a *attachment) attach(life context.Context, dir string, grace time.Duration) error {
	var started *holderProcess
	conn, err := dial(life, dir)
	if err != nil && life.Err() == nil {
		conn, started, err = startHolder(dir)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(life, func() {
		_ = conn.CloseWrite()
		_ = conn.SetDeadline(time.Now().Add(grace))
	})()

	if started != nil {
		err = started.awaitReady(conn)
	} else {
		err = join(conn)
	}
	if err != nil {
		return err
	}
	close(a.settled)
	// The holder sends nothing more, except one byte to its last client just before it exits.
	lastBytes, _ := io.Copy(io.Discard, conn)
	if lastBytes > 0 && started != nil {
		<-started.exited
	}
	return nil
}

// join asks the holder at the other end of conn to keep running for as long as conn is open.
func join(conn net.Conn) error {
	_, err := (&clientConn{Conn: conn, in: bufio.NewReader(conn)}).exchange(&request{kind: kindAttach})
	return err
}
