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

// A Writer appends to the log of one session, and has that session's lock until Close. Its invariants are:
//
//   - Append never waits for the store. Events reach the store in order, either after a short delay or when
//     Flush or Sync is called.
//   - A sealed chunk never changes, so writing it again after a failure of unknown outcome is harmless.
//   - A chunk leaves the queue only once it is stored. A failing store delays events and loses none.
//   - A write that an earlier owner sent before it died, and that arrives late, is refused.
//
// A Writer is safe for concurrent use.
type Writer struct {
	db      store.Store
	session Session
	unlock  func()
	owner   store.Condition // owner makes each write fail once another writer has opened the session.
	writing chan struct{}   // writing holds a token while a goroutine is writing to the store.

	mu       sync.Mutex
	last     uint64 // last is the number of the last event that was appended.
	stored   uint64 // stored is the number of the last event that the store has.
	synced   uint64 // synced is the number of the last event that is known to be on the disk.
	recorded bool   // recorded says that the Session record is already stored or queued.
	open     []byte // open holds the lines of the events that are not yet sealed into a chunk.
	sealed   []store.Write
	lastSize int // lastSize is the size of the previous chunk, by which the next chunk's buffer is allocated.
	backlog  int // backlog counts the bytes in open and sealed, which are not stored yet.
	shared   *Backlog
	observer Observer
	timer    *time.Timer
	armed    bool
	closed   bool
}

const (
	chunkSize = 1 << 20
	// maxEvent limits an event's data, since a reader holds all of it in memory.
	maxEvent   = store.MaxValue - chunkSize - 1<<10
	batchSize  = 1 << 20 // batchSize keeps batches small, so that other sessions' writes get a turn.
	maxBacklog = 16 << 20
	flushAfter = 25 * time.Millisecond
	retryAfter = time.Second
	closeLimit = 20 * time.Second
)

// ErrClosed is wrapped by the errors of a [Writer] that has been closed and so logs nothing more.
var ErrClosed = errors.New("it has been closed")

// Create begins the log of a session whose id has never been used. Nothing is stored until the session has an
// event.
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

// Open continues the log of a session, or begins one if the session does not exist. While another writer has
// the session, the error wraps [store.ErrHeld]. If [Mend] has closed the session, the error wraps
// [ErrLostEvents].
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
		w.last, err = lastSeq(ctx, db, s.ID)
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

// An Observer is called with each event as it is appended, in order. It runs under the writer's mutex, so it
// must not call the writer's methods.
type Observer func(seq uint64, at time.Time, data Data, encoded []byte)

// Observe sets the writer's observer, in place of any earlier one.
func (w *Writer) Observe(o Observer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.observer = o
}

// Append adds an event and returns its sequence number, or 0 after Close. Append panics if data cannot be
// encoded, so any raw JSON in data must be valid. An event that is too large to store is logged as an
// [Oversized], so that it does not block the events after it.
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
		w.open = make([]byte, 0, w.lastSize+w.lastSize/8)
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
	w.open, w.lastSize = nil, min(len(w.open), chunkSize)
}

func (w *Writer) queueRecord() {
	if w.recorded {
		return
	}
	record := setRecord(w.session)
	w.sealed, w.recorded = append(w.sealed, record), true
	w.addBacklog(len(record.Value))
}

// setRecord returns the write that stores a session's record.
func setRecord(s Session) store.Write {
	// A Session holds only strings, a time and a flag, so encoding cannot fail.
	record, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true))
	return store.Set(sessionPrefix+s.ID, record)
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
		w.arm(retryAfter) // The flush's error can be dropped: Sync or Close returns it if it lasts.
	} else if w.backlog > 0 {
		w.arm(flushAfter)
	}
}

// Ready returns nil once there is room in memory for more events. If too many events are waiting, Ready
// stores them first, and fails if the store does. Call Ready before starting work that will be logged.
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

// Sync returns once the events appended so far would survive a loss of power. Concurrent callers share the
// wait. Sync fails after Close, because Append may have dropped the caller's last event.
func (w *Writer) Sync(ctx context.Context) error {
	if err := w.checkOpen(); err != nil {
		return err
	}
	return w.write(ctx, true)
}

// Synced returns the number of the last event that this writer knows would survive a loss of power.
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
		// Only the last batch is synced, since a synced batch, even an empty one, takes all earlier batches
		// to the disk.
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

// Close stores the remaining events and releases the session's lock. An error means that events were lost.
// Close waits for at most closeLimit, and is idempotent.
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
