package journal

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
)

// maxSharedBacklog is more than calls that store their own large events ever have pending, so only a store
// that fails or falls behind reaches it.
const maxSharedBacklog = 96 << 20

// A Backlog bounds the events that the writers of one store hold in all. The bound of each writer is not
// enough for a server, which has hundreds. The zero value is ready, and is safe for concurrent use.
type Backlog struct {
	bytes   atomic.Int64
	writers sync.Map // of *Writer
}

// Join makes w, which has no events yet, count toward the backlog and heed it, until w is closed.
func (b *Backlog) Join(w *Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shared = b
	b.writers.Store(w, nil)
}

func (b *Backlog) full() bool { return b != nil && b.bytes.Load() > maxSharedBacklog }

// reduce stores events until the backlog is no longer full. It fails if a failing store keeps it so.
func (b *Backlog) reduce(ctx context.Context) (failure error) {
	for w := range b.writers.Range {
		failure = cmp.Or(w.(*Writer).Flush(ctx), failure)
		if !b.full() {
			return nil
		}
	}
	return failure
}

// addBacklog counts n more bytes as not stored. The caller holds w.mu.
func (w *Writer) addBacklog(n int) {
	w.backlog += n
	if w.shared != nil {
		w.shared.bytes.Add(int64(n))
	}
}

// leaveBacklog is for a writer that is closed, whose remaining events will never be stored.
func (w *Writer) leaveBacklog() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shared != nil {
		w.shared.bytes.Add(-int64(w.backlog))
		w.shared.writers.Delete(w)
		w.shared = nil
	}
}
