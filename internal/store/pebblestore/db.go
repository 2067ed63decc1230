// Package pebblestore implements [store.Store] and [store.Locks] on a state folder, which any number of
// processes may use at once.
//
// The data is in one pebble database, and pebble admits only one process. Yet frockhost has no daemon: commands
// come and go, and any of them may be killed. So whichever process takes the store's lock becomes the holder,
// which opens the database and serves the other processes over a private unix socket.
//
// # Invariants
//
//   - Only the holder has the database open for writing. The kernel releases the lock when the holder dies.
//   - A batch that crosses the socket carries an id that is committed with it, so resending the batch to the
//     next holder never applies it twice.
//   - A commit is acknowledged, and can be read, only once it has reached the kernel or, with Sync, the disk.
//   - A failed write never ends the process. The database is reopened as if after a crash (guardfs.go).
//   - A database that has lost an acknowledged commit refuses every request (mark.go). One with a damaged table
//     refuses the reads that need the table and, once the damage is found, all writes. [DB.Check] looks for
//     damage, and [Repair] saves what is readable.
//
// # Steps of a request
//
//  1. If this DB is the holder, it runs the request itself (engine.go, commit.go).
//  2. Otherwise it sends the request to the holder (client.go, protocol.go, server.go).
//  3. If no holder answers, the DB tries to take the lock and become the holder. With [Options.Detach] it starts
//     a separate process to be the holder instead (detach.go).
//  4. If another process got the lock first, the DB goes back to step 2, until [Options.Timeout] has passed.
//
// # Why the socket does not use gRPC
//
// A call with effects waits for two round trips to the holder. Here the caller's goroutine writes a frame and
// reads the answer itself. gRPC passes each message through a writing and a reading goroutine, and an empty
// unary call took over twice the CPU time of a whole Get over this socket. gRPC would also replace only the
// framing and the pool of connections: the batch ids, the change of holder and the attachments would remain.
package pebblestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

const (
	defaultTimeout = 15 * time.Second
	// maxPause is the longest wait between two attempts at a request while no holder answers.
	maxPause = 25 * time.Millisecond
	lockName = "store"
)

// Options configures [Open]. The zero value is ready to use.
type Options struct {
	// Logger is told of disk failures and of changes of holder. By default nothing is logged.
	Logger hclog.Logger
	// FS is the file system for the database's files, which tests replace. The lock and the socket are always
	// on the real file system.
	FS vfs.FS
	// Timeout limits the wait for another process to answer a request. The default is 15s. Time during which
	// this process is suspended does not count.
	Timeout time.Duration
	// Detach starts a separate process to hold the database, so that suspending this process stalls no other.
	// The separate process uses the default options.
	Detach bool
}

// A DB is a [store.Store] in a state folder. Two DBs in one process behave as they would in two processes.
type DB struct {
	dir  string // dir is the folder "store" inside the state folder.
	opts Options

	client  *client
	monitor monitor
	// holder is nil until this DB takes the store's lock, which the DB then keeps until Close.
	holder atomic.Pointer[holder]
	// mu serializes taking the store's lock, attaching to a holder, and Close.
	mu         sync.Mutex
	attachment *attachment // attachment is the most recent link to a detached holder, if there has been one.
	// life is cancelled when Close begins, which ends the requests in flight.
	life context.Context
	end  context.CancelFunc
}

var _ store.Store = (*DB)(nil)

// A holder is what a DB owns while it has the store's lock: the open database and the socket's server.
type holder struct {
	engine *engine
	server *server // server is nil if no socket can be made in the folder.
	unlock func()
}

// Open prepares the state folder and returns its store, which the caller must close. Open does not touch the
// database, so a damaged database or a newer format is reported by the first request.
func Open(stateDir string, opts Options) (*DB, error) {
	if err := statedir.Prepare(stateDir); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Join(stateDir, statedir.Database))
	if err != nil {
		return nil, fmt.Errorf("locate state folder %q: %w", stateDir, err)
	}
	return newDB(dir, opts), nil
}

func newDB(dir string, opts Options) *DB {
	opts.Logger = cmp.Or(opts.Logger, hclog.NewNullLogger())
	opts.FS = cmp.Or(opts.FS, vfs.Default)
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	opts.Detach = opts.Detach && canDetach
	db := &DB{dir: dir, opts: opts, client: &client{dir: dir, slots: make(chan struct{}, maxConns)}}
	db.life, db.end = context.WithCancel(context.Background())
	return db
}

// Get implements [store.Store].
func (db *DB) Get(ctx context.Context, key string) ([]byte, error) {
	entries, err := db.do(ctx, &request{kind: kindGet, key: key})
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, store.ErrNotFound
	}
	return entries[0].Value, nil
}

// Scan implements [store.Store].
func (db *DB) Scan(ctx context.Context, r store.Range) ([]store.Entry, error) {
	if r.Limit <= 0 || r.Limit > store.MaxPageEntries {
		r.Limit = store.MaxPageEntries
	}
	return db.do(ctx, &request{kind: kindScan, span: r})
}

// Apply implements [store.Store].
func (db *DB) Apply(ctx context.Context, b store.Batch) error {
	_, err := db.do(ctx, &request{kind: kindApply, batch: b})
	return err
}

// Close ends this DB's use of the store, and lets another process become the holder. Requests in flight
// either finish or fail with [store.ErrClosed]. Close is idempotent.
func (db *DB) Close() error {
	db.end()
	db.client.close()
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.attachment != nil {
		<-db.attachment.ended
	}
	h := db.holder.Swap(nil)
	if h == nil {
		return nil
	}
	defer h.unlock()
	if h.server != nil {
		h.server.close()
	}
	return h.engine.close()
}

func (db *DB) do(ctx context.Context, req *request) ([]store.Entry, error) {
	if err := req.validate(); err != nil {
		return nil, err
	}
	if db.life.Err() != nil {
		return nil, store.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if h := db.holder.Load(); h != nil {
		return h.engine.do(ctx, req)
	}
	if req.kind != kindApply && db.isNew() {
		return nil, nil // A command that only reads must not create the database.
	}
	return db.forward(ctx, req)
}

// forward sends req to the process that holds the database. If that process ends, forward tries its
// successor, until a holder answers, time runs out, or this DB becomes the holder.
func (db *DB) forward(caller context.Context, req *request) ([]store.Entry, error) {
	ctx, cancel := lifetime.Within(caller, db.life)
	defer cancel()
	timeout := lifetime.AfterFunc(db.opts.Timeout, cancel)
	defer timeout.Stop()
	if req.kind == kindApply {
		req.id = newBatchID(time.Now())
	}

	for pause := time.Millisecond; ; pause = min(2*pause, maxPause) {
		req.deadline = time.Now().Add(timeout.Left())
		if callers, ok := caller.Deadline(); ok && callers.Before(req.deadline) {
			req.deadline = callers
		}
		resp, failure := db.send(ctx, req)
		if failure == nil {
			return resp.entries, resp.err
		}
		if errors.Is(failure, errProtocol) {
			return nil, fmt.Errorf("store %q is %w, which %w: end that process, or use the same frockhost for both", db.dir, db.lockOwner(), failure)
		}
		if !db.opts.Detach || errors.Is(failure, errNoHolderProcess) || db.holder.Load() != nil {
			h, err := db.takeOver()
			if err == nil {
				return h.engine.do(caller, req)
			}
			if _, held := errors.AsType[*statedir.HeldError](err); !held {
				return nil, err
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, db.unanswered(caller, failure)
		}
	}
}

// send makes one attempt at having the holder run req. With Options.Detach it first attaches to a holder.
func (db *DB) send(ctx context.Context, req *request) (response, error) {
	if db.opts.Detach && db.holder.Load() == nil {
		if err := db.awaitHolder(ctx); err != nil {
			return response{}, err
		}
	}
	return db.client.roundTrip(ctx, req)
}

// unanswered returns the error for a request that forward has given up on. failure is the error of the last
// attempt.
func (db *DB) unanswered(caller context.Context, failure error) error {
	switch {
	case db.life.Err() != nil:
		return store.ErrClosed
	case errors.Is(caller.Err(), context.Canceled) && !errors.Is(context.Cause(caller), context.DeadlineExceeded):
		return caller.Err()
	}
	db.opts.Logger.Debug("the store's holder does not answer", "error", failure)
	crashes := filepath.Join(db.dir, crashLog)
	if info, err := os.Stat(crashes); err == nil && info.Size() > 0 && time.Since(info.ModTime()) < db.opts.Timeout {
		return fmt.Errorf("the process that holds store %q keeps failing (%w): %s says why", db.dir, context.DeadlineExceeded, crashes)
	}
	return fmt.Errorf("store %q is %w, which does not answer (%w): if it is stopped, resume it or end it", db.dir, db.lockOwner(), context.DeadlineExceeded)
}

func (db *DB) lockOwner() *statedir.HeldError { return statedir.Owner(db.dir, lockName) }

// takeOver takes the store's lock, opens the database and begins to serve other processes. If the lock has an
// owner, takeOver returns a *statedir.HeldError.
func (db *DB) takeOver() (*holder, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.life.Err() != nil {
		return nil, store.ErrClosed
	}
	if h := db.holder.Load(); h != nil {
		return h, nil
	}
	unlock, err := statedir.Lock(db.dir, lockName)
	if err != nil {
		return nil, err
	}
	h := &holder{unlock: unlock}
	h.engine, err = openEngine(db.dataDir(), db.opts)
	if err != nil {
		unlock()
		return nil, err
	}
	h.server, err = serve(db.dir, h.engine)
	if err != nil {
		db.opts.Logger.Warn("other commands cannot use the state folder while this one runs", "error", err)
	} else if db.opts.Detach {
		db.opts.Logger.Warn("the store's own process could not start, so other commands will wait while this one is suspended")
	}
	db.opts.Logger.Debug("holding the store", "dir", db.dir)
	db.holder.Store(h)
	db.client.close()
	return h, nil
}

func (db *DB) dataDir() string { return filepath.Join(db.dir, "db") }
