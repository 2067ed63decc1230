package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/store"
)

// A Writer appends to the log of one session, which it owns through a kernel lock. Its invariants:
//
//   - Append never waits for the store. Events reach it in order, soon, or when Flush or Sync asks.
//   - A sealed chunk never changes, so writing it again after a failure of unknown outcome is harmless.
//   - A chunk leaves the queue only once it is stored. A failing store delays events and loses none.
//   - A write that an earlier owner sent before it died, and that arrives late, is refused.
//
// A Writer is safe for concurrent use.
type Writer struct {
	db      store.Store
	session Session
	unlock  func()
	owner   store.Condition // holds until another writer opens the session
	writing chan struct{}   // held by the one goroutine that talks to the store

	mu       sync.Mutex
	last     uint64 // the last event appended
	stored   uint64 // the last event that the store has
	synced   uint64 // the last event known to be on disk
	recorded bool   // whether the session's record is stored or queued
	open     []byte // events that are not yet a chunk
	sealed   []store.Write
	usual    int // the size of the last chunk, which the next is likely to reach
	backlog  int // bytes in open and sealed
	shared   *Backlog
	observer Observer
	timer    *time.Timer
	armed    bool
	closed   bool
}

const (
	chunkSize  = 1 << 20
	maxEvent   = store.MaxValue - chunkSize - 1<<10 // a reader holds one whole
	batchSize  = 1 << 20                            // so that other sessions' batches get in between
	maxBacklog = 16 << 20
	flushAfter = 25 * time.Millisecond
	retryAfter = time.Second
	closeLimit = 20 * time.Second
)

// ErrClosed is wrapped by the errors of a [Writer] that has been closed, and so logs nothing more.
var ErrClosed = errors.New("it has been closed")

// Create begins the log of a session whose id is new. Nothing is stored until it has an event.
func Create(ctx context.Context, db store.Store, locks store.Locks, s Session) (*Writer, error) {
	if err := CheckID(s.ID); err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, locks, s.ID)
	if err != nil {
		return nil, err
	}
	s.Created = time.Now().UTC()
	w := &Writer{db: db, session: s, unlock: unlock, owner: store.Absent(ownerPrefix + s.ID), writing: make(chan struct{}, 1)}
	w.timer = time.AfterFunc(time.Hour, w.flushLater)
	w.timer.Stop()
	return w, nil
}

// Open continues the log of a session, or begins it if there is none. While another writer has the
// session, the error wraps a *statedir.HeldError. For one that [Mend] has closed, it wraps [ErrLostEvents].
func Open(ctx context.Context, db store.Store, locks store.Locks, s Session) (*Writer, error) {
	w, err := Create(ctx, db, locks, s)
	if err != nil {
		return nil, err
	}
	known, err := Lookup(ctx, db, s.ID)
	if errors.Is(err, ErrNoSession) {
		return w, nil
	}
	if err == nil && known.LostEvents {
		err = fmt.Errorf("session %s %w, so going on with it could repeat a call's effects: see in its log what was done, and begin a new session", s.ID, ErrLostEvents)
	}
	if err == nil {
		w.owner = store.Equals(w.owner.Key, []byte(rand.Text()))
		err = db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(w.owner.Key, w.owner.Value)}})
	}
	if err == nil {
		w.last, err = Last(ctx, db, s.ID)
	}
	if err != nil {
		w.unlock()
		return nil, err
	}
	w.session, w.recorded, w.stored = known, true, w.last
	return w, nil
}

// Session returns the session's record.
func (w *Writer) Session() Session { return w.session }

// An Observer sees each event as it is appended, in order. Append waits for it, so it must not use the writer.
type Observer func(seq uint64, at time.Time, data Data, encoded []byte)

// Observe sets the writer's one observer.
func (w *Writer) Observe(o Observer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.observer = o
}

// Append adds an event and returns its sequence number, or 0 after Close. It panics if data cannot be
// encoded: raw JSON in it must be valid. An event that the store would never take, and that would hold
// up all later ones, becomes an [Oversized].
func (w *Writer) Append(data Data) uint64 {
	encoded, err := json.Marshal(data, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(fmt.Sprintf("journal: encode %s: %v", data.Kind(), err))
	}
	if len(encoded) > maxEvent {
		return w.Append(Oversized{Was: data.Kind(), Bytes: len(encoded)})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return 0
	}
	w.last++
	if w.open == nil {
		w.open = make([]byte, 0, w.usual+w.usual/8)
	}
	b := append(w.open, `{"seq":`...)
	b = strconv.AppendUint(b, w.last, 10)
	b = append(b, `,"time":"`...)
	now := time.Now().UTC()
	b = now.AppendFormat(b, time.RFC3339Nano)
	b = append(append(b, `","kind":"`...), data.Kind()...)
	if len(encoded) > chunkSize {
		w.queueParts(encoded)
		b = strconv.AppendInt(append(b, `","apart":`...), int64(len(encoded)), 10)
	} else {
		b = append(append(b, `","data":`...), encoded...)
	}
	b = append(b, "}\n"...)
	w.addBacklog(len(b) - len(w.open))
	w.open = b
	if len(b) >= chunkSize {
		w.seal()
	}
	w.arm(flushAfter)
	if w.observer != nil {
		w.observer(w.last, now, data, encoded)
	}
	return w.last
}

func (w *Writer) seal() {
	if len(w.open) == 0 {
		return
	}
	w.queueRecord()
	w.sealed = append(w.sealed, store.Set(chunkKey(w.session.ID, w.last), w.open))
	w.open, w.usual = nil, min(len(w.open), chunkSize)
}

func (w *Writer) queueRecord() {
	if w.recorded {
		return
	}
	record, _ := json.Marshal(w.session, jsontext.AllowInvalidUTF8(true)) // strings and a time always encode
	w.sealed, w.recorded = append(w.sealed, store.Set(sessionPrefix+w.session.ID, record)), true
	w.addBacklog(len(record))
}

func (w *Writer) arm(d time.Duration) {
	if !w.armed && !w.closed {
		w.armed = true
		w.timer.Reset(d)
	}
}

func (w *Writer) flushLater() {
	err := w.Flush(context.Background())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = false
	if err != nil {
		w.arm(retryAfter) // the store has logged the cause, and Sync or Close will return it
	} else if w.backlog > 0 {
		w.arm(flushAfter)
	}
}

// Ready returns nil if there is room for more events. It waits while the store is behind, and fails
// while the store does, so call it before work that would be logged.
func (w *Writer) Ready(ctx context.Context) error {
	if err := w.checkOpen(); err != nil {
		return err
	}
	w.mu.Lock()
	behind, shared := w.backlog > maxBacklog, w.shared
	w.mu.Unlock()
	switch {
	case shared.full():
		return shared.reduce(ctx)
	case behind:
		return w.Flush(ctx)
	}
	return nil
}

func (w *Writer) checkOpen() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return fmt.Errorf("write the log of session %s: %w", w.session.ID, ErrClosed)
	}
	return nil
}

// Flush returns once the events appended so far would survive the death of any process.
func (w *Writer) Flush(ctx context.Context) error { return w.write(ctx, false) }

// Sync returns once the events appended so far would survive the loss of power. Concurrent callers
// share the wait. It fails after Close, since the caller's last event may have been dropped.
func (w *Writer) Sync(ctx context.Context) error {
	if err := w.checkOpen(); err != nil {
		return err
	}
	return w.write(ctx, true)
}

// Synced returns the last event that this writer knows would survive the loss of power.
func (w *Writer) Synced() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.synced
}

func (w *Writer) write(ctx context.Context, sync bool) error {
	w.mu.Lock()
	want := w.last
	w.mu.Unlock()
	select {
	case w.writing <- struct{}{}:
		defer func() { <-w.writing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	w.mu.Lock()
	if w.stored >= want && (!sync || w.synced >= want) {
		w.mu.Unlock()
		return nil
	}
	w.seal()
	upTo, queue := w.last, w.sealed
	w.mu.Unlock()

	for first := true; first || len(queue) > 0; first = false {
		n, size := 0, 0
		for ; n < len(queue) && size < batchSize; n++ {
			size += len(queue[n].Value)
		}
		// A synced batch, even an empty one, takes all earlier batches to the disk with it.
		batch := store.Batch{Conditions: []store.Condition{w.owner}, Writes: queue[:n], Sync: sync && n == len(queue)}
		if err := w.db.Apply(ctx, batch); err != nil {
			return fmt.Errorf("write the log of session %s: %w", w.session.ID, err)
		}
		queue = queue[n:]
		w.mu.Lock()
		clear(w.sealed[:n])
		w.sealed = w.sealed[n:]
		w.addBacklog(-size)
		w.mu.Unlock()
	}
	w.mu.Lock()
	if sync {
		w.synced = upTo
	}
	w.stored = upTo
	w.mu.Unlock()
	return nil
}

// Close flushes the log and gives up the session. The error says that events were lost. It is
// bounded and idempotent.
func (w *Writer) Close() error {
	w.mu.Lock()
	again := w.closed
	w.closed = true
	w.timer.Stop()
	w.mu.Unlock()
	if again {
		return nil
	}
	defer w.unlock()
	defer w.leaveBacklog()
	ctx, cancel := lifetime.WithTimeout(context.Background(), closeLimit, context.DeadlineExceeded)
	defer cancel()
	return w.Flush(ctx)
}
