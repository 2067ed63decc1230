package sdk

import (
	"context"
	"iter"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// StoreGet returns the value of key in the plugin's durable store, which needs the `store` permission.
// A value is never nil. For a key that has none, the error is an [io/fs.ErrNotExist].
func StoreGet(ctx context.Context, key string) ([]byte, error) {
	var entry wire.StoreEntry
	if err := guest.Invoke(ctx, wire.MethodStoreGet, &wire.StoreKey{Key: []byte(key)}, &entry); err != nil {
		return nil, err
	}
	return storedValue(&entry), nil
}

// StoreSet gives key a value in the plugin's store, and returns once that is on disk. If the store is full, or
// during a read-only call, the error is an [ErrDenied].
func StoreSet(ctx context.Context, key string, value []byte) error {
	return guest.Invoke(ctx, wire.MethodStoreSet, &wire.StoreChange{Key: []byte(key), Value: value}, &wire.Empty{})
}

// StoreDelete removes key, if it is there.
func StoreDelete(ctx context.Context, key string) error {
	return guest.Invoke(ctx, wire.MethodStoreDelete, &wire.StoreChange{Key: []byte(key)}, &wire.Empty{})
}

// StoreSwap gives key a value only if it still has old, and otherwise fails with an [ErrConflict]. Here
// nil means no value: a nil old creates the key, and a nil value deletes it.
//
// Use StoreSwap and not a mutex to update a value, since several processes of one plugin may run at once.
func StoreSwap(ctx context.Context, key string, old, value []byte) error {
	return guest.Invoke(ctx, wire.MethodStoreSwap, &wire.StoreChange{Key: []byte(key), Old: old, Value: value}, &wire.Empty{})
}

// A StoreEntry is a key with its value.
type StoreEntry struct {
	Key   string
	Value []byte
}

// StoreList yields the entries whose keys start with prefix, in byte order. An error is the last thing
// it yields. It reads a page at a time, and the loop's body may change the store.
func StoreList(ctx context.Context, prefix string) iter.Seq2[StoreEntry, error] {
	return func(yield func(StoreEntry, error) bool) {
		for rest := (&wire.StoreRange{Prefix: []byte(prefix)}); ; {
			var page wire.StorePage
			if err := guest.Invoke(ctx, wire.MethodStoreList, rest, &page); err != nil {
				yield(StoreEntry{}, err)
				return
			}
			if len(page.GetEntries()) == 0 {
				return
			}
			for _, e := range page.GetEntries() {
				if !yield(StoreEntry{Key: string(e.GetKey()), Value: storedValue(e)}, nil) {
					return
				}
				rest.After = e.GetKey()
			}
		}
	}
}

// storedValue returns an empty value as an empty slice and never as nil, which StoreSwap reads as no value.
func storedValue(e *wire.StoreEntry) []byte {
	if e.GetValue() == nil {
		return []byte{}
	}
	return e.GetValue()
}
