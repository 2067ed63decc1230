// Package store holds the two contracts through which frockhost keeps state: [Store], an ordered key-value
// store, and [Locks]. It links no database. Package pebblestore implements both on a state folder, and
// package storetest is the suite that every back end must pass.
//
// Many processes share one store, and any of them may be killed at any moment. The contract has no open
// transactions, so that a process that dies or freezes leaves nothing half done and blocks no other.
//
// # Invariants
//
//   - Requests are linearizable across processes, and a batch is atomic.
//   - A batch that Apply has acknowledged survives the death of any process. With [Batch.Sync] it also
//     survives a loss of power, and so do all batches before it. No read or condition sees a batch before
//     the batch is that durable.
//   - A failed write, as on a full disk, is an error to the caller. Reads go on working, and later batches
//     are tried afresh.
//   - Damage is never reported as an absent key. A request that damage prevents fails with [ErrDamaged].
//
// # Changing a value that other processes may change
//
//  1. Read the value with Get or Scan.
//  2. Apply a batch that has the new value, and the condition [Equals] or [Absent] for what was read.
//  3. If the error is [ErrConflict], another writer came first, so start again.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
)

// These are the most bytes that a key, a value and a whole batch may have.
const (
	MaxKey   = 16 << 10
	MaxValue = 32 << 20
	MaxBatch = 128 << 20
)

// A page from Scan ends at MaxPageEntries, or with the entry that brings its size to MaxPageBytes.
const (
	MaxPageEntries = 1024
	MaxPageBytes   = 1 << 20
)

var (
	// ErrNotFound is Get's error for a key that has no value.
	ErrNotFound = errors.New("key not found")
	// ErrConflict is wrapped by Apply's error when a condition does not hold.
	ErrConflict = errors.New("condition does not hold")
	// ErrClosed is the error of a request that is made after the store was closed, or that closing cuts
	// short.
	ErrClosed = errors.New("the store is closed")
	// ErrQuota is wrapped by Apply's error when a write would exceed its quota.
	ErrQuota = errors.New("delete some keys")
	// ErrDamaged is wrapped by the error of a request that cannot be answered because stored data is damaged.
	// Such requests fail until the store is repaired.
	ErrDamaged = errors.New("is damaged")
)

// A Store maps keys, in byte order, to values. A Store is safe for concurrent use. It keeps no slice that it
// is given, and the caller owns the slices that it returns.
type Store interface {
	// Get returns the value of key, or ErrNotFound.
	Get(ctx context.Context, key string) ([]byte, error)
	// Scan returns the first page of the entries in r. A page is limited in entries and in bytes, so a short
	// page does not mean that the range has ended. Only an empty page does.
	Scan(ctx context.Context, r Range) ([]Entry, error)
	// Apply makes all of b's writes, in order, if all of b's conditions hold. After ErrConflict or ErrQuota
	// nothing was written. After any other error, such as a cancellation, the batch may or may not have been
	// applied, but never in part and never twice.
	Apply(ctx context.Context, b Batch) error
}

// Range selects the keys that start with Prefix.
type Range struct {
	Prefix string
	// After, unless it is empty, is a whole key, prefix included. The scan starts just past that key, in the
	// direction of the scan.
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

// All yields the entries of r, page after page, up to r.Limit in total if the limit is positive. All stops
// after it yields an error. The pages are separate reads and not one snapshot, so the loop's body may use the
// store.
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

// Decoded is like [All], but decodes each value from JSON and yields the result.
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
