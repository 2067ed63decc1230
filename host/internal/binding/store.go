package binding

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxStoreKey   = 1 << 10
	maxStoreValue = 1 << 20
	storeQuota    = 64 << 20
)

// Store is the binding that gives a package durable keys and values of its own.
var Store = Kind{
	Name: "store", NeedsStore: true,
	Grant: func(env *Env) (any, bool) { return nil, env.Package.Grants.Store },
	Open: func(env *Env) (Service, error) {
		return storeService{newBucket(env.Store, env.Owner, storeQuota), env.Vault}, nil
	},
	Repeatable: []string{"get", "list"},
}

type storeService struct {
	bucket *bucket
	vault  *secret.Vault
}

func (s storeService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	switch use.Op {
	case "get", "list":
		return s.read(ctx, use)
	case "set", "delete", "swap":
		return &wire.Empty{}, s.write(ctx, use)
	}
	return nil, use.Unknown()
}

// read serves the store's get and list operations, which are the only ones that return stored values to a
// package.
func (s storeService) read(ctx context.Context, use *Use) (proto.Message, error) {
	if use.Op == "list" {
		var r wire.StoreRange
		if err := use.Decode(&r); err != nil {
			return nil, err
		}
		if err := errors.Join(checkKeyLength(r.GetPrefix()), checkKeyLength(r.GetAfter())); err != nil {
			return nil, err
		}
		return s.bucket.page(ctx, string(r.GetPrefix()), string(r.GetAfter()))
	}
	var req wire.StoreKey
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	if err := checkStoreKey(req.GetKey()); err != nil {
		return nil, err
	}
	value, err := s.bucket.get(ctx, string(req.GetKey()))
	if err == nil && value == nil {
		err = wire.Errorf(wire.CodeNotFound, "the store has no key %q", req.GetKey())
	}
	return &wire.StoreEntry{Value: value}, err
}

func (s storeService) write(ctx context.Context, use *Use) error {
	var req wire.StoreChange
	if err := use.Decode(&req); err != nil {
		return err
	}
	if err := checkStoreKey(req.GetKey()); err != nil {
		return err
	}
	c := bucketChange{key: string(req.GetKey()), value: req.GetValue(), swap: use.Op == "swap", old: req.GetOld()}
	if use.Op == "delete" {
		c.value = nil
	} else if use.Op == "set" && c.value == nil {
		c.value = []byte{}
	}
	if len(c.value) > maxStoreValue {
		return wire.Errorf(wire.CodeTooLarge, "a value of %d bytes is over the store's limit of %d MiB; split it over several keys", len(c.value), maxStoreValue>>20)
	}
	// A value that holds a secret is refused and not masked, since masking would change the package's data
	// without its knowing.
	if c.value != nil && (s.vault.Holds(req.GetKey()) || s.vault.Holds(c.value)) {
		return Deny("the key or the value holds a secret, which the store does not keep; read a secret when it is needed")
	}
	if err := use.Effect(c.key); err != nil {
		return err
	}
	return s.bucket.apply(ctx, c)
}

func checkStoreKey(key []byte) error {
	if len(key) == 0 {
		return wire.Errorf(wire.CodeMalformed, "a key of the store cannot be empty")
	}
	return checkKeyLength(key)
}

func checkKeyLength(key []byte) error {
	if len(key) > maxStoreKey {
		return wire.Errorf(wire.CodeTooLarge, "a key of %d bytes is over the store's limit of %d", len(key), maxStoreKey)
	}
	return nil
}

func (storeService) Close() {}

// The store keys of a package's bucket begin with bucketPrefix and the owner's key. Below that prefix, the key
// ledgerName holds the number of bytes that count against the bucket's quota.
const (
	bucketPrefix = "kv/"
	ledgerName   = "ledger"
)

// A bucket is one package's part of the state store. In its methods, a nil value means that the key is absent.
// A bucket is safe for concurrent use, also across processes.
type bucket struct {
	db store.Store
	// quota limits the bucket's size. Its Prefix is the prefix of every entry in the bucket.
	quota store.Quota
}

// A bucketChange sets a key to value, or deletes the key if value is nil. If swap is set, the change is made only if
// the key's present value is old.
type bucketChange struct {
	key        string
	value, old []byte
	swap       bool
}

// StorePrefix returns the prefix of the store keys under which owner's values and the count of their bytes are
// kept.
func StorePrefix(owner project.Owner) string { return bucketPrefix + owner.Key() + "/" }

func newBucket(db store.Store, owner project.Owner, quota int) *bucket {
	root := StorePrefix(owner)
	return &bucket{db: db, quota: store.Quota{Prefix: root + "entry/", Ledger: root + ledgerName, Limit: quota}}
}

func (b *bucket) get(ctx context.Context, key string) ([]byte, error) {
	value, err := b.db.Get(ctx, b.quota.Prefix+key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err == nil && value == nil {
		value = []byte{}
	}
	return value, err
}

func (b *bucket) page(ctx context.Context, prefix, after string) (*wire.StorePage, error) {
	r := store.Range{Prefix: b.quota.Prefix + prefix}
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

// apply makes a change to the bucket, and returns once the change is on disk.
func (b *bucket) apply(ctx context.Context, c bucketChange) error {
	key := b.quota.Prefix + c.key
	batch := store.Batch{Writes: []store.Write{store.Set(key, c.value)}, Quota: b.quota, Sync: true}
	if c.value == nil {
		batch.Writes[0] = store.Delete(key)
	}
	if c.swap {
		batch.Conditions = []store.Condition{{Key: key, Value: c.old, Absent: c.old == nil}}
	}
	err := b.db.Apply(ctx, batch)
	switch {
	case errors.Is(err, store.ErrConflict):
		return wire.Errorf(wire.CodeConflict, "key %q has changed since it was read", c.key)
	case errors.Is(err, store.ErrQuota):
		return Deny("%v", err)
	}
	return err
}

// StoreOwners returns the key of each package that has stored something. It reads only one entry of each.
func StoreOwners(ctx context.Context, db store.Store) (keys []string, _ error) {
	for next := (store.Range{Prefix: bucketPrefix, Limit: 1}); ; {
		page, err := db.Scan(ctx, next)
		if err != nil || len(page) == 0 {
			return keys, err
		}
		key, _, _ := strings.Cut(strings.TrimPrefix(page[0].Key, bucketPrefix), "/")
		keys, next.After = append(keys, key), bucketPrefix+key+"/\xff"
	}
}

// RecountStores deletes the stored count of bytes of each package whose values a repair of the store may have lost
// or left out of date, so that its use of its quota is counted afresh. It returns the ids of those packages. No
// other process may be using db.
func RecountStores(ctx context.Context, db store.Store, loss store.Loss) (packages []string, _ error) {
	owners, err := StoreOwners(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, owner := range owners {
		root := bucketPrefix + owner + "/"
		if !loss.Touches(root) {
			continue
		}
		id, _, _ := strings.Cut(owner, "@")
		packages = append(packages, id)
		if err := db.Apply(ctx, store.Batch{Writes: []store.Write{store.Delete(root + ledgerName)}}); err != nil {
			return nil, err
		}
	}
	return slices.Compact(packages), nil
}
