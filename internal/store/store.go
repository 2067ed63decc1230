// Package store is the ordered key-value store in a state folder. Any number
// of processes may use one folder at once.
//
// The data is in one pebble database, which admits one process. Whoever takes
// the folder's lock becomes the holder: it opens the database and serves the
// others over a private unix socket. When the holder ends, the next process
// with a request takes over. A batch that crosses the socket carries an id that
// commits with it, so sending it again to the next holder never doubles it.
// With Options.Detach the holder is a process of its own, which lasts while it
// has clients; detach.go says why.
//
// # Guarantees
//
// Requests are linearizable across processes, and a batch is atomic. A batch
// that Apply acknowledges has reached the kernel, so it survives the death of
// any process. With Sync it also survives the loss of power, as do all batches
// before it. No read or condition sees a batch before it has got that far.
//
// A failed write, as on a full disk, is an error to the caller. Reads go on
// working, and each later batch tries the disk again.
//
// Damage is never taken for an absent key. A store whose files lack a batch that
// should have survived refuses every request with [ErrDamaged]. One with a
// damaged table refuses the reads that need it and, once it is found, all
// writes. [DB.Check] looks for damage, and [Repair] saves what is readable.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
)

// Limits on what a request may hold, in bytes.
const (
	MaxKey   = 16 << 10
	MaxValue = 32 << 20
	MaxBatch = 128 << 20
)

// A page ends at maxPageEntries, or with the entry that reaches maxPageBytes.
const (
	MaxPageEntries = 1024
	MaxPageBytes   = 1 << 20
)

var (
	// ErrNotFound is Get's error for a key that has no value.
	ErrNotFound = errors.New("key not found")
	// ErrConflict is wrapped by Apply's error when a condition does not hold.
	ErrConflict = errors.New("condition does not hold")
	// ErrClosed is the error of a request that Close precedes or cuts short.
	ErrClosed = errors.New("the store is closed")
	// ErrQuota is wrapped by Apply's error when a write would exceed its quota.
	ErrQuota = errors.New("delete some keys")
	// ErrDamaged is wrapped by the error of a request that cannot be answered because stored data is damaged.
	// Such requests fail until the store is repaired.
	ErrDamaged = errors.New("is damaged")
)

// Store maps keys, in byte order, to values. It is safe for concurrent use. It
// keeps no slice that it is given, and the caller owns those that it returns.
type Store interface {
	// Get returns the value of key, or ErrNotFound.
	Get(ctx context.Context, key string) ([]byte, error)
	// Scan returns the first page of r. A page is bounded in entries and in
	// bytes, so only an empty one means that the range is exhausted.
	Scan(ctx context.Context, r Range) ([]Entry, error)
	// Apply makes all of b's writes, in order, if all its conditions hold.
	// After ErrConflict or ErrQuota nothing was written. After another error,
	// such as a cancellation, the batch may have been applied, whole and once.
	Apply(ctx context.Context, b Batch) error
}

// Range selects the keys that start with Prefix.
type Range struct {
	Prefix string
	// After, unless empty, is a whole key. The scan starts just past it, in
	// the direction of the scan.
	After string
	// Limit, if positive, is the most entries to return.
	Limit int
	// Reverse scans from the greatest key down.
	Reverse bool
}

// Entry is a key with its value.
type Entry struct {
	Key   string
	Value []byte
}

// All yields the entries of r, at most r.Limit in all if that is positive. An
// error is the last thing it yields. Each page is read at its own moment, and
// the loop's body may use the store.
func All(ctx context.Context, s Store, r Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for rest := r; ; {
			page, err := s.Scan(ctx, rest)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
			}
			if len(page) == 0 || len(page) == rest.Limit {
				return
			}
			rest.After = page[len(page)-1].Key
			if rest.Limit > 0 {
				rest.Limit -= len(page)
			}
		}
	}
}

// Decoded is like [All] for a range whose values are JSON.
func Decoded[T any](ctx context.Context, s Store, r Range) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for entry, err := range All(ctx, s, r) {
			var v T
			if err == nil {
				err = json.Unmarshal(entry.Value, &v)
				if err != nil {
					err = fmt.Errorf("the record %q is damaged: %w", entry.Key, err)
				}
			}
			if !yield(v, err) || err != nil {
				return
			}
		}
	}
}
