package history

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/manifest"
)

// A lease is a list of blobs under a key that also names a lock. It holds while the lock does,
// so it ends with its process, however that ends, and need not be synced.
const leasePrefix = "generation/lease/"

// Lease makes [Needed] count blobs until release is called or the process ends.
func Lease(ctx context.Context, db store.Store, locks store.Locks, blobs []manifest.Digest) (release func(), _ error) {
	key := leasePrefix + rand.Text()
	value, err := encode(blobs)
	if err != nil {
		return nil, err
	}
	unlock, err := locks.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(key, value)}}); err != nil {
		unlock()
		return nil, err
	}
	return func() {
		unlock()
		forget(context.WithoutCancel(ctx), db, key)
	}, nil
}

// forget only tidies up: a lease whose lock is free counts for nothing.
func forget(ctx context.Context, db store.Store, key string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = db.Apply(ctx, store.Batch{Writes: []store.Write{store.Delete(key)}})
}

// Needed returns the blobs that any process has a lease on, and those of the code that last worked.
func Needed(ctx context.Context, db store.Store, locks store.Locks) (map[manifest.Digest]bool, error) {
	needed := map[manifest.Digest]bool{}
	// Leases come first, since code becomes good before its lease ends.
	for e, err := range store.All(ctx, db, store.Range{Prefix: leasePrefix}) {
		if err != nil {
			return nil, err
		}
		unlock, err := locks.Lock(ctx, e.Key)
		if err == nil {
			unlock()
			forget(ctx, db, e.Key)
			continue
		} else if !errors.Is(err, store.ErrHeld) {
			return nil, err
		}
		blobs, err := decode[[]manifest.Digest](e.Key, e.Value)
		if err != nil {
			return nil, err
		}
		for _, d := range blobs {
			needed[d] = true
		}
	}
	heads, err := readAll[head](ctx, db, headPrefix)
	if err != nil {
		return nil, err
	}
	for _, at := range heads {
		for _, pin := range at.Good {
			needed[pin.Manifest] = true
			for _, d := range pin.Artifacts {
				needed[d] = true
			}
		}
	}
	delete(needed, "") // a builtin's
	return needed, nil
}
