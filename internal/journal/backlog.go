package journal

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
)

// maxSharedBacklog limits the bytes of events that all writers together keep in memory. Calls with large
// events store them promptly and stay well below the limit, so it is reached only when the store fails or
// falls behind.
const maxSharedBacklog = 96 << 20

// A Backlog limits the total size of the events that the writers of one store have not stored yet. Each
// writer's own limit is not enough for a server, which has hundreds of writers. The zero value is ready to
// use, and is safe for concurrent use.
type Backlog struct {
	bytes   atomic.Int64
	writers sync.Map // The keys of writers are the *Writer values that have joined.
}

// Join makes w's unstored events count toward the backlog, and makes w.Ready respect the backlog's limit,
// until w is closed. w must have no events yet.
func (b *Backlog) Join(w *Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shared = b
	b.writers.Store(w, nil)
}

func (b *Backlog) full() bool { return b != nil && b.bytes.Load() > maxSharedBacklog }

// reduce flushes one writer after another until the backlog is below its limit. It returns the store's error
// if the backlog stays full.
func (b *Backlog) reduce(ctx context.Context) (failure error) {
	for w := range b.writers.Range {
		failure = cmp.Or(w.(*Writer).Flush(ctx), failure)
		if !b.full() {
			return nil
		}
	}
	return failure
}

// addBacklog adds n, which may be negative, to the count of bytes that are not stored yet. The caller holds
// w.mu.
func (w *Writer) addBacklog(n int) {
	w.backlog += n
	if w.shared != nil {
		w.shared.bytes.Add(int64(n))
	}
}

// leaveBacklog takes a closed writer out of the shared [Backlog], since its remaining events will never be stored.
func (w *Writer) leaveBacklog() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shared != nil {
		w.shared.bytes.Add(-int64(w.backlog))
		w.shared.writers.Delete(w)
		w.shared = nil
	}
}
