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
	// maxPause is the longest wait between attempts while holders change.
	maxPause = 25 * time.Millisecond
	lockName = "store"
)

// Options configures Open. The zero value is ready to use.
type Options struct {
	// Logger gets disk failures and changes of holder. The default is silent.
	Logger hclog.Logger
	// FS holds the database's files. The lock and the socket are always real.
	FS vfs.FS
	// Timeout bounds a request that another process serves. The default is 15s.
	// Time for which this process is suspended does not count.
	Timeout time.Duration
	// Detach leaves the holding of the store to a process of its own, so that
	// suspending this one stalls no other. That process has the default options.
	Detach bool
}

// DB is a Store in a state folder. Two DBs in one process behave as they would
// in two.
type DB struct {
	dir  string // the store's own folder in the state folder
	opts Options

	client  *client
	monitor monitor
	// holder is set at most once: a DB that takes the lock keeps it to the end.
	holder atomic.Pointer[holder]
	// mu orders taking the lock, attaching and closing.
	mu         sync.Mutex
	attachment *attachment // the latest, with Detach
	// life ends when Close begins.
	life context.Context //nolint:containedctx // It is the DB's lifetime, not a request's.
	end  context.CancelFunc
}

var _ store.Store = (*DB)(nil)

// holder is what a DB owns while it has the lock.
type holder struct {
	engine *engine
	server *server // nil where the folder cannot hold a socket
	unlock func()
}

// Open prepares the state folder and returns its store, which the caller must
// close. The database is left alone until the first request, so that request
// is the one to report a damaged database or a newer format.
func Open(stateDir string, opts Options) (*DB, error) {
	if err := statedir.Prepare(stateDir); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Join(stateDir, "store"))
	if err != nil {
		return nil, fmt.Errorf("locate state folder %q: %w", stateDir, err)
	}
	return newDB(dir, opts), nil
}

func newDB(dir string, opts Options) *DB {
	if opts.Logger == nil {
		opts.Logger = hclog.NewNullLogger()
	}
	if opts.FS == nil {
		opts.FS = vfs.Default
	}
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	opts.Detach = opts.Detach && canDetach
	db := &DB{dir: dir, opts: opts, client: newClient(dir)}
	db.life, db.end = context.WithCancel(context.Background())
	return db
}

// Get implements Store.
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

// Scan implements Store.
func (db *DB) Scan(ctx context.Context, r store.Range) ([]store.Entry, error) {
	if r.Limit <= 0 || r.Limit > store.MaxPageEntries {
		r.Limit = store.MaxPageEntries
	}
	return db.do(ctx, &request{kind: kindScan, span: r})
}

// Apply implements Store.
func (db *DB) Apply(ctx context.Context, b store.Batch) error {
	_, err := db.do(ctx, &request{kind: kindApply, batch: b})
	return err
}

// Close ends this process's use of the store and lets another take over. It is
// idempotent. Requests in flight finish or fail with ErrClosed.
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
		return nil, nil // a command that only reads does not create the database
	}
	return db.forward(ctx, req)
}

// forward sends req to one holder after another until one answers, time runs
// out, or this DB becomes the holder.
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

// send makes one attempt at having the holder run req.
func (db *DB) send(ctx context.Context, req *request) (response, error) {
	if db.opts.Detach && db.holder.Load() == nil {
		if err := db.awaitHolder(ctx); err != nil {
			return response{}, err
		}
	}
	return db.client.roundTrip(ctx, req)
}

// unanswered returns the error of a request that has stopped trying, given the
// failure of its last attempt.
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

// takeOver makes this DB the holder, or returns a *statedir.HeldError.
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
