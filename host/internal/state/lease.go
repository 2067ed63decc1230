package state

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/manifest"
)

// A lease keeps gc from the blobs of a running generation. It is a list of blobs, stored under a key that is
// also the name of a lock. The lease holds only while the lock is held, so it ends with its process, however
// the process ends, and need not be synced to disk.
const leasePrefix = "generation/lease/"

// Lease keeps gc from blobs until release is called or the process ends.
func (f *Folder) Lease(ctx context.Context, blobs []manifest.Digest) (release func(), _ error) {
	key := leasePrefix + rand.Text()
	value, err := encode(blobs)
	if err != nil {
		return nil, err
	}
	unlock, err := f.Locks.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := f.Store.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(key, value)}}); err != nil {
		unlock()
		return nil, err
	}
	return func() {
		unlock()
		f.forgetLease(context.WithoutCancel(ctx), key)
	}, nil
}

// forgetLease deletes a lease that has ended. It may fail, since a lease whose lock is free counts for nothing.
func (f *Folder) forgetLease(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = f.Store.Apply(ctx, store.Batch{Writes: []store.Write{store.Delete(key)}})
}

// A BlobSet holds the digests of stored manifests and artifacts.
type BlobSet map[manifest.Digest]bool

func (s BlobSet) addPins(pins []composition.Pin) {
	for _, pin := range pins {
		s[pin.Manifest] = true
		if pin.Origin != nil {
			s[manifest.Digest(pin.Origin.Revision)] = true // The revision of a published package is a blob too.
		}
		for _, artifact := range pin.Artifacts {
			s[artifact] = true
		}
	}
	delete(s, "") // The pin of a builtin names no manifest.
}

// LiveBlobs returns the blobs that any process has a lease on, and those of the code that last worked.
func (f *Folder) LiveBlobs(ctx context.Context) (BlobSet, error) {
	live := BlobSet{}
	// Leases are read first. Code is recorded as good before its lease ends, so it cannot slip between the two reads.
	for e, err := range store.All(ctx, f.Store, store.Range{Prefix: leasePrefix}) {
		if err != nil {
			return nil, err
		}
		unlock, err := f.Locks.Lock(ctx, e.Key)
		if err == nil {
			unlock()
			f.forgetLease(ctx, e.Key)
			continue
		} else if !errors.Is(err, store.ErrHeld) {
			return nil, err
		}
		blobs, err := decode[[]manifest.Digest](e.Key, e.Value)
		if err != nil {
			return nil, err
		}
		for _, d := range blobs {
			live[d] = true
		}
	}
	heads, err := readAll[head](ctx, f.Store, headPrefix)
	for _, at := range heads {
		live.addPins(at.Good)
	}
	return live, err
}
