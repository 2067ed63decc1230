package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/statedir"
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
	Timeout time.Duration
}

// DB is a Store in a state folder. Two DBs in one process behave as they would
// in two.
type DB struct {
	dir  string // the store's own folder in the state folder
	opts Options

	client *client
	// holder is set at most once: a DB that takes the lock keeps it to the end.
	holder atomic.Pointer[holder]
	// mu orders taking the lock and closing.
	mu sync.Mutex
	// life ends when Close begins.
	life context.Context //nolint:containedctx // It is the DB's lifetime, not a request's.
	end  context.CancelFunc
}

var _ Store = (*DB)(nil)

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
	if opts.Logger == nil {
		opts.Logger = hclog.NewNullLogger()
	}
	if opts.FS == nil {
		opts.FS = vfs.Default
	}
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	db := &DB{dir: dir, opts: opts, client: newClient(dir)}
	db.life, db.end = context.WithCancel(context.Background())
	return db, nil
}

// Get implements Store.
func (db *DB) Get(ctx context.Context, key string) ([]byte, error) {
	entries, err := db.do(ctx, &request{kind: kindGet, key: key})
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, ErrNotFound
	}
	return entries[0].Value, nil
}

// Scan implements Store.
func (db *DB) Scan(ctx context.Context, r Range) ([]Entry, error) {
	if r.Limit <= 0 || r.Limit > maxPageEntries {
		r.Limit = maxPageEntries
	}
	return db.do(ctx, &request{kind: kindScan, span: r})
}

// Apply implements Store.
func (db *DB) Apply(ctx context.Context, b Batch) error {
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

func (db *DB) do(ctx context.Context, req *request) ([]Entry, error) {
	if err := req.validate(); err != nil {
		return nil, err
	}
	if db.life.Err() != nil {
		return nil, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if h := db.holder.Load(); h != nil {
		return h.engine.do(ctx, req)
	}
	if req.kind != kindApply {
		// A command that only reads does not create the database.
		if _, err := db.opts.FS.Stat(db.dataDir()); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
	}
	return db.forward(ctx, req)
}

// forward sends req to one holder after another until one answers, time runs
// out, or this DB becomes the holder.
func (db *DB) forward(caller context.Context, req *request) ([]Entry, error) {
	ctx, cancel := context.WithTimeout(caller, db.opts.Timeout)
	defer cancel()
	defer context.AfterFunc(db.life, cancel)()
	req.deadline, _ = ctx.Deadline()
	if req.kind == kindApply {
		req.id = newBatchID(time.Now())
	}

	held := &statedir.HeldError{}
	for pause := time.Millisecond; ; pause = min(2*pause, maxPause) {
		resp, failure := db.client.roundTrip(ctx, req)
		if failure == nil {
			return resp.entries, resp.err
		}
		if db.life.Err() != nil {
			return nil, ErrClosed
		}
		h, err := db.takeOver()
		if err == nil {
			return h.engine.do(caller, req)
		}
		if !errors.As(err, &held) {
			return nil, err
		}
		if errors.Is(failure, errProtocol) {
			return nil, fmt.Errorf("store %q is %w, which %w: end that process, or use the same frockhost for both", db.dir, held, failure)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			switch {
			case db.life.Err() != nil:
				return nil, ErrClosed
			case errors.Is(ctx.Err(), context.Canceled):
				return nil, ctx.Err()
			}
			db.opts.Logger.Debug("the store's holder does not answer", "error", failure)
			return nil, fmt.Errorf("store %q is %w, which does not answer (%w): if it is stopped, resume it or end it", db.dir, held, ctx.Err())
		}
	}
}

// takeOver makes this DB the holder, or returns a *statedir.HeldError.
func (db *DB) takeOver() (*holder, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.life.Err() != nil {
		return nil, ErrClosed
	}
	if h := db.holder.Load(); h != nil {
		return h, nil
	}
	unlock, err := statedir.Lock(db.dir, lockName)
	if err != nil {
		return nil, err
	}
	h := &holder{unlock: unlock}
	if h.engine, err = openEngine(db.dataDir(), db.opts); err != nil {
		unlock()
		return nil, err
	}
	if h.server, err = serve(db.dir, h.engine); err != nil {
		db.opts.Logger.Warn("other commands cannot use the state folder while this one runs", "error", err)
	}
	db.opts.Logger.Debug("holding the store", "dir", db.dir)
	db.holder.Store(h)
	db.client.close()
	return h, nil
}

func (db *DB) dataDir() string { return filepath.Join(db.dir, "db") }
