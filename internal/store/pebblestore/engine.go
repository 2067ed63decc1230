package pebblestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/frockhost/frockhost/internal/store"
)

// The first byte of a key in pebble separates the callers' keys from the store's own records.
const (
	userSpace  = "u"
	idSpace    = "i" // idSpace holds the ids of the applied batches that came over the socket.
	horizonKey = "h" // horizonKey holds the oldest batch id that is still remembered; lower ids are deleted.
	stampKey   = "n" // stampKey holds the number of the last commit. See mark.go.
)

// An engine runs requests on the pebble database. Only the process that has the store's lock has one.
type engine struct {
	dir  string
	opts Options

	// mu is held for writing from the moment a commit checks its first condition until the commit's outcome
	// is known. Otherwise pebble would show readers a commit that may yet fail.
	mu     sync.RWMutex
	disk   *disk // disk is nil from a failed commit until the next request reopens the database.
	closed bool
	pruned time.Time

	// lead holds a token while one caller, the leader, commits the queued batches.
	lead    chan struct{}
	queueMu sync.Mutex
	queue   []*pending
}

func openEngine(dir string, opts Options) (*engine, error) {
	d, err := openDisk(dir, opts)
	if err != nil {
		return nil, err
	}
	return &engine{dir: dir, opts: opts, disk: d, lead: make(chan struct{}, 1)}, nil
}

func (e *engine) close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	if e.disk == nil {
		return nil
	}
	err := e.disk.close()
	e.disk = nil
	if err != nil {
		return fmt.Errorf("close store %q: %w", e.dir, err)
	}
	return nil
}

// do runs a request that has been validated. For a get it returns one entry, or none if the key is absent.
func (e *engine) do(ctx context.Context, req *request) ([]store.Entry, error) {
	if req.kind == kindApply {
		return nil, e.apply(ctx, req)
	}
	e.mu.RLock()
	if e.disk != nil {
		defer e.mu.RUnlock()
		return e.read(req)
	}
	e.mu.RUnlock()

	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.ensureOpen(); err != nil {
		return nil, err
	}
	return e.read(req)
}

// ensureOpen reopens the database if a failed write has closed it. The caller holds e.mu for writing.
func (e *engine) ensureOpen() (err error) {
	if e.closed {
		return store.ErrClosed
	}
	if e.disk == nil {
		e.disk, err = openDisk(e.dir, e.opts)
	}
	return err
}

// discard closes the database after a failed write, so that the next request recovers it from the disk. The
// caller holds e.mu for writing.
func (e *engine) discard() {
	if err := e.disk.close(); err != nil {
		e.opts.Logger.Debug("closing the store after a failed write", "error", err)
	}
	e.disk = nil
}

func (e *engine) read(req *request) (entries []store.Entry, err error) {
	if req.kind == kindScan {
		entries, err = scan(e.disk.db, req.span)
	} else {
		_, err = lookup(e.disk.db, userSpace+req.key, func(v []byte) {
			entries = []store.Entry{{Key: req.key, Value: clone(v)}}
		})
	}
	if err != nil {
		return nil, explain("read", e.dir, err)
	}
	return entries, nil
}

// lookup calls use with the value of a pebble key, if the key exists. The value is valid only during that
// call.
func lookup(r pebble.Reader, key string, use func(value []byte)) (found bool, err error) {
	value, closer, err := r.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	use(value)
	return true, closer.Close()
}

func scan(db *pebble.DB, r store.Range) (page []store.Entry, err error) {
	lower := []byte(userSpace + r.Prefix)
	upper := prefixEnd(lower)
	if r.After != "" {
		after := []byte(userSpace + r.After)
		if r.Reverse && bytes.Compare(after, upper) < 0 {
			upper = after
		} else if !r.Reverse && bytes.Compare(after, lower) >= 0 {
			lower = append(after, 0)
		}
	}
	if bytes.Compare(lower, upper) >= 0 {
		return nil, nil
	}
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, it.Close()) }()

	first, next := it.First, it.Next
	if r.Reverse {
		first, next = it.Last, it.Prev
	}
	size := 0
	for ok := first(); ok; ok = next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return nil, err
		}
		page = append(page, store.Entry{Key: string(it.Key()[len(userSpace):]), Value: clone(value)})
		size += len(it.Key()) + len(value)
		if len(page) == r.Limit || size >= store.MaxPageBytes {
			break
		}
	}
	return page, nil
}

// prefixEnd returns the least key that is greater than every key with the prefix. Such a key always exists,
// because the first byte of a stored key is never 0xff.
func prefixEnd(prefix []byte) []byte {
	end := clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// clone copies b and never returns nil, so that an empty value looks the same whether or not it crossed the
// socket.
func clone(b []byte) []byte { return append([]byte{}, b...) }
