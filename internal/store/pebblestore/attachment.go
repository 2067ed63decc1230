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

// errNoHolderProcess says that the program cannot hold the store in a process
// of its own. Most often the database does not open.
var errNoHolderProcess = errors.New("the store's own process failed")

// An attachment is a connection that carries no requests and keeps a detached
// holder alive. One goroutine makes it and watches it, so a request that is
// cancelled does not cut short a holder's start.
type attachment struct {
	// settled is closed once the holder counts this DB, or err says why not.
	settled chan struct{}
	err     error
	// ended is closed once the connection is gone, and so is the holder if this
	// DB was its last client.
	ended chan struct{}
}

// awaitHolder returns nil once a holder counts this DB among its clients.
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

// currentAttachment begins an attachment if the last has ended. It returns nil after Close.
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
	err := a.keep(life, dir, grace)
	// The attachment ends first, so that whoever learns of the failure and tries
	// again gets a new one.
	close(a.ended)
	if err != nil {
		a.err = err
		close(a.settled)
	}
}

// keep attaches to the holder of dir, which it starts if none answers, and stays
// until the holder or life ends. The holder then has grace to close the database.
// An error means that the attachment was never made.
func (a *attachment) keep(life context.Context, dir string, grace time.Duration) error {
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
	// The holder sends nothing more, except one byte to its last client.
	farewell, _ := io.Copy(io.Discard, conn)
	if farewell > 0 && started != nil {
		<-started.exited
	}
	return nil
}

// join asks the holder behind conn to stay for as long as conn is open.
func join(conn net.Conn) error {
	_, err := (&clientConn{Conn: conn, in: bufio.NewReader(conn)}).exchange(&request{kind: kindAttach})
	return err
}
