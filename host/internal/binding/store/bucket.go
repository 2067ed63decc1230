package store

import (
	"context"
	"errors"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/project"
	state "github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

// A bucket's keys begin with bucketPrefix and its owner. Its quota's sum is at ledgerName below that.
const (
	bucketPrefix = "kv/"
	ledgerName   = "ledger"
)

// A bucket is one package's part of the state store. Throughout, a nil value is one that is absent.
// A bucket is safe for concurrent use, also across processes.
type bucket struct {
	db    state.Store
	quota state.Quota // its prefix is that of the entries
}

// A change gives key a value. A swap does so only if it now has old.
type change struct {
	key        string
	value, old []byte
	swap       bool
}

// Prefix is what the keys of owner's values, and of their quota, start with.
func Prefix(owner project.Owner) string { return bucketPrefix + owner.Key() + "/" }

func newBucket(db state.Store, owner project.Owner, quota int) *bucket {
	root := Prefix(owner)
	return &bucket{db: db, quota: state.Quota{Prefix: root + "entry/", Ledger: root + ledgerName, Limit: quota}}
}

func (b *bucket) get(ctx context.Context, key string) ([]byte, error) {
	value, err := b.db.Get(ctx, b.quota.Prefix+key)
	if errors.Is(err, state.ErrNotFound) {
		return nil, nil
	} else if err == nil && value == nil {
		value = []byte{}
	}
	return value, err
}

func (b *bucket) page(ctx context.Context, prefix, after string) (*wire.StorePage, error) {
	r := state.Range{Prefix: b.quota.Prefix + prefix}
	if after != "" {
		r.After = b.quota.Prefix + after
	}
	entries, err := b.db.Scan(ctx, r)
	page := &wire.StorePage{}
	for _, e := range entries {
		page.Entries = append(page.Entries, &wire.StoreEntry{Key: []byte(e.Key[len(b.quota.Prefix):]), Value: e.Value})
	}
	return page, err
}

// apply returns once c is on disk.
func (b *bucket) apply(ctx context.Context, c change) error {
	key := b.quota.Prefix + c.key
	batch := state.Batch{Writes: []state.Write{state.Set(key, c.value)}, Quota: b.quota, Sync: true}
	if c.value == nil {
		batch.Writes[0] = state.Delete(key)
	}
	if c.swap {
		batch.Conditions = []state.Condition{{Key: key, Value: c.old, Absent: c.old == nil}}
	}
	err := b.db.Apply(ctx, batch)
	switch {
	case errors.Is(err, state.ErrConflict):
		return wire.Errorf(wire.CodeConflict, "key %q has changed since it was read", c.key)
	case errors.Is(err, state.ErrQuota):
		return binding.Deny("%v", err)
	}
	return err
}
