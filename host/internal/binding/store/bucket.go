package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/host/internal/binding"
	state "github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

// entryCost is charged for each key, so that the quota also bounds their number.
const entryCost = 64

// A bucket is one package's part of the state store. Its invariants, across processes:
//
//   - Every change commits together with the ledger, on condition that the ledger is as it was read.
//   - No two ledgers are equal, so that condition covers whatever was read after the ledger.
//   - The ledger's Bytes is therefore the exact cost of the entries.
//
// Throughout, a nil value is one that is absent. A bucket is safe for concurrent use.
type bucket struct {
	db        state.Store
	ledgerKey string
	prefix    string // of the entries
	quota     int
	turn      chan struct{} // keeps one process's writers from conflicting with each other
}

type ledger struct {
	Bytes    int    `json:"bytes"`
	Revision uint64 `json:"revision"`
}

// A change gives key a value. A swap does so only if it now has old.
type change struct {
	key        string
	value, old []byte
	swap       bool
}

func newBucket(db state.Store, owner string, quota int) *bucket {
	root := "kv/" + owner + "/"
	return &bucket{db: db, ledgerKey: root + "ledger", prefix: root + "entry/", quota: quota, turn: make(chan struct{}, 1)}
}

func (b *bucket) get(ctx context.Context, key string) ([]byte, error) {
	value, err := b.db.Get(ctx, b.prefix+key)
	if errors.Is(err, state.ErrNotFound) {
		return nil, nil
	} else if err == nil && value == nil {
		value = []byte{}
	}
	return value, err
}

func (b *bucket) page(ctx context.Context, prefix, after string) (*wire.StorePage, error) {
	r := state.Range{Prefix: b.prefix + prefix}
	if after != "" {
		r.After = b.prefix + after
	}
	entries, err := b.db.Scan(ctx, r)
	page := &wire.StorePage{}
	for _, e := range entries {
		page.Entries = append(page.Entries, &wire.StoreEntry{Key: []byte(e.Key[len(b.prefix):]), Value: e.Value})
	}
	return page, err
}

// apply returns once c is on disk.
func (b *bucket) apply(ctx context.Context, c change) error {
	err := state.ErrConflict
	for errors.Is(err, state.ErrConflict) { // another process has made progress
		err = b.attempt(ctx, c)
	}
	if err != nil {
		return err
	}
	// Outside the turn, so that concurrent writers share the wait for the disk.
	return b.db.Apply(ctx, state.Batch{Sync: true})
}

func (b *bucket) attempt(ctx context.Context, c change) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	book, unchanged, err := b.readLedger(ctx)
	if err != nil {
		return err
	}
	current, err := b.get(ctx, c.key)
	if err != nil {
		return err
	}
	if c.swap && ((current == nil) != (c.old == nil) || !bytes.Equal(current, c.old)) {
		return wire.Errorf(wire.CodeConflict, "key %q has changed since it was read", c.key)
	}
	growth := cost(c.key, c.value) - cost(c.key, current)
	if growth > 0 && book.Bytes+growth > b.quota {
		// The refusal stands only if the ledger and the value were read at the same revision.
		if err := b.db.Apply(ctx, state.Batch{Conditions: []state.Condition{unchanged}}); err != nil {
			return err
		}
		return binding.Deny("the store holds %d bytes of its quota of %d, and this needs %d more; delete some keys", book.Bytes, b.quota, growth)
	}
	next, err := json.Marshal(ledger{Bytes: book.Bytes + growth, Revision: book.Revision + 1})
	if err != nil {
		return err
	}
	write := state.Set(b.prefix+c.key, c.value)
	if c.value == nil {
		write = state.Delete(write.Key)
	}
	return b.db.Apply(ctx, state.Batch{Conditions: []state.Condition{unchanged}, Writes: []state.Write{write, state.Set(b.ledgerKey, next)}})
}

func (b *bucket) readLedger(ctx context.Context) (book ledger, unchanged state.Condition, err error) {
	raw, err := b.db.Get(ctx, b.ledgerKey)
	if errors.Is(err, state.ErrNotFound) {
		return book, state.Absent(b.ledgerKey), nil
	} else if err != nil {
		return book, unchanged, err
	}
	if err := json.Unmarshal(raw, &book); err != nil {
		return book, unchanged, fmt.Errorf("the record %q is damaged: %w", b.ledgerKey, err)
	}
	return book, state.Equals(b.ledgerKey, raw), nil
}

func cost(key string, value []byte) int {
	if value == nil {
		return 0
	}
	return entryCost + len(key) + len(value)
}
