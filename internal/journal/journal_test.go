package journal_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/internal/store/storetest"
)

var must = storetest.Must

func openStore(t *testing.T, dir string, files vfs.FS) *pebblestore.DB {
	t.Helper()
	db, err := pebblestore.Open(dir, pebblestore.Options{FS: files})
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func memoryStore(t *testing.T) *pebblestore.DB { return openStore(t, t.TempDir(), vfs.NewMem()) }

func openLog(t *testing.T, db storetest.Client, id string) *journal.Writer {
	t.Helper()
	w, err := journal.Open(t.Context(), db, db.Locks(), journal.Session{ID: id, Kind: "test"})
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func note(text string) journal.Data { return journal.ToolDenied{Reason: text} }

// notes returns the text of each event. It checks that the sequence numbers start at after+1 and have no gap.
func notes(t *testing.T, events iter.Seq2[journal.Event, error], after uint64) (all []string) {
	t.Helper()
	for e, err := range events {
		must(t, err)
		after++
		if e.Seq != after {
			t.Fatalf("event %d stands where %d belongs", e.Seq, after)
		}
		data, err := journal.Decode[journal.ToolDenied](e)
		must(t, err)
		all = append(all, data.Reason)
	}
	return all
}

func wantNotes(t *testing.T, db store.Store, id, want string) {
	t.Helper()
	if got := strings.Join(notes(t, journal.Read(t.Context(), db, id, 0), 0), " "); got != want {
		t.Errorf("the log of %s holds %.200q, want %q", id, got, want)
	}
}

// intercepted is a store whose Apply calls a function of the test's instead.
type intercepted struct {
	storetest.Client
	apply func(store.Batch) error
}

func (s intercepted) Apply(_ context.Context, b store.Batch) error { return s.apply(b) }

var errDown = errors.New("the store is down")

func failingWhile(t *testing.T, db storetest.Client, down *atomic.Bool) intercepted {
	return intercepted{db, func(b store.Batch) error {
		if down.Load() {
			return errDown
		}
		return db.Apply(t.Context(), b)
	}}
}

func TestConcurrentEventsAreGaplessAndReadableFromAnywhere(t *testing.T) {
	db := memoryStore(t)
	w := openLog(t, db, "café")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range 50 {
				w.Append(note(strings.Repeat("line\n\xff", i*50)))
				if i%20 == 0 {
					if err := w.Sync(t.Context()); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	wg.Wait()
	must(t, w.Close())
	if seq := w.Append(note("late")); seq != 0 {
		t.Errorf("Append after Close = %d", seq)
	}
	for _, after := range []uint64{0, 1, 217, 399, 400} {
		if got := notes(t, journal.Read(t.Context(), db, "café", after), after); uint64(len(got)) != 400-after {
			t.Errorf("%d events follow %d", len(got), after)
		}
	}
}

func TestSessionsContinueAndAreRemovedApart(t *testing.T) {
	db := memoryStore(t)
	for _, id := range []string{"a", "ab", "a"} {
		w := openLog(t, db, id)
		w.Append(note(id))
		must(t, w.Close())
	}
	must(t, openLog(t, db, "silent").Close())
	if _, err := journal.Lookup(t.Context(), db, "silent"); !errors.Is(err, journal.ErrNoSession) {
		t.Errorf("a session with no event: %v", err)
	}
	wantNotes(t, db, "a", "a a")

	remove := func(last uint64, want bool) {
		t.Helper()
		if removed, err := journal.Remove(t.Context(), db, db.Locks(), []journal.Removal{{ID: "a", Last: last}}); (len(removed) == 1) != want || err != nil {
			t.Errorf("Remove = %v, %v, want %v", removed, err, want)
		}
	}
	owner := openLog(t, db, "a")
	remove(2, false)
	must(t, owner.Close())
	remove(1, false)
	remove(2, true)
	wantNotes(t, db, "ab", "ab")
	if left, err := db.Scan(t.Context(), store.Range{}); len(left) != 2 || err != nil {
		t.Errorf("the store holds %d keys, want the record and the chunk of ab: %v", len(left), err)
	}
}

func TestBadIDs(t *testing.T) {
	for _, id := range []string{"", "a/b", "-a", "a b", "a\n", strings.Repeat("a", 129)} {
		if _, err := journal.Create(t.Context(), nil, nil, journal.Session{ID: id}); err == nil {
			t.Errorf("%q names a session", id)
		}
	}
}

func TestWriteOfUnknownOutcomeIsNotDoubled(t *testing.T) {
	db := memoryStore(t)
	var lose atomic.Bool
	w := openLog(t, intercepted{db, func(b store.Batch) error {
		err := db.Apply(t.Context(), b)
		if lose.Load() {
			return errors.New("the answer was lost")
		}
		return err
	}}, "s")
	lose.Store(true)
	w.Append(note("one"))
	if w.Flush(t.Context()) == nil {
		t.Error("Flush reports a success that it cannot know of")
	}
	w.Append(note("two"))
	lose.Store(false)
	must(t, w.Close())
	wantNotes(t, db, "s", "one two")
}

func TestLateWriteOfAnEarlierOwnerIsRefused(t *testing.T) {
	db := memoryStore(t)
	var (
		stall atomic.Bool
		late  atomic.Pointer[store.Batch]
	)
	first := openLog(t, intercepted{db, func(b store.Batch) error {
		if !stall.Load() {
			return db.Apply(t.Context(), b)
		}
		late.Store(&b)
		return errors.New("no answer")
	}}, "s")
	first.Append(note("one"))
	must(t, first.Flush(t.Context()))
	stall.Store(true)
	first.Append(note("stale"))
	first.Append(note("stale"))
	if first.Close() == nil {
		t.Error("Close does not say that events were lost")
	}

	second := openLog(t, db, "s")
	second.Append(note("two"))
	must(t, second.Close())
	if err := db.Apply(t.Context(), *late.Load()); !errors.Is(err, store.ErrConflict) {
		t.Errorf("the late write: %v", err)
	}
	wantNotes(t, db, "s", "one two")
}

func TestBacklogHoldsWorkBackUntilTheStoreRecovers(t *testing.T) {
	db := memoryStore(t)
	var down atomic.Bool
	w := openLog(t, failingWhile(t, db, &down), "s")
	down.Store(true)
	for range 16 {
		must(t, w.Ready(t.Context()))
		w.Append(note(strings.Repeat("x", 1<<20)))
	}
	if err := w.Ready(t.Context()); !errors.Is(err, errDown) {
		t.Errorf("Ready with a full backlog = %v", err)
	}
	down.Store(false)
	must(t, w.Ready(t.Context()))
	if last, err := journal.Latest(t.Context(), db, "s"); last.Seq != 16 || err != nil {
		t.Errorf("Latest = %d, %v", last.Seq, err)
	}
}

func TestOversizedEventHoldsUpNoOther(t *testing.T) {
	db := memoryStore(t)
	w := openLog(t, db, "s")
	w.Append(note(strings.Repeat("\x01", 6<<20)))
	w.Append(note("after"))
	must(t, w.Sync(t.Context()))
	var kinds string
	for e, err := range journal.Read(t.Context(), db, "s", 0) {
		must(t, err)
		kinds += " " + string(e.Kind)
	}
	if kinds != " event_too_large tool_denied" || w.Synced() != 2 {
		t.Errorf("the log holds%s, and %d are synced", kinds, w.Synced())
	}
}

func TestClosedWriterPromisesNothing(t *testing.T) {
	w := openLog(t, memoryStore(t), "s")
	must(t, w.Close())
	w.Append(note("dropped"))
	for _, err := range []error{w.Ready(t.Context()), w.Sync(t.Context())} {
		if !errors.Is(err, journal.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestManySessionsAreRemovedInFewBatches(t *testing.T) {
	const sessions = 450
	db := memoryStore(t)
	var all []journal.Removal
	for i := range sessions {
		w := openLog(t, db, fmt.Sprint("s", i))
		all = append(all, journal.Removal{ID: w.Session().ID, Last: w.Append(note("first"))})
		must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(journal.StateKey(w.Session().ID, "p"), nil)}}))
		if i == 4 { // s4 gains an event, so Remove must keep it. Its id is a prefix of removed ids.
			w.Append(note("second"))
		}
		must(t, w.Close())
	}
	batches := 0
	counter := intercepted{db, func(b store.Batch) error {
		batches++
		return db.Apply(t.Context(), b)
	}}
	removed, err := journal.Remove(t.Context(), counter, db.Locks(), all)
	if err != nil || len(removed) != sessions-1 || batches > 5 {
		t.Errorf("removed %d sessions in %d batches: %v", len(removed), batches, err)
	}
	wantNotes(t, db, "s4", "first second")
	if left, err := db.Scan(t.Context(), store.Range{}); len(left) != 3 || err != nil {
		t.Errorf("the store holds %d keys, want the record, chunk and state of one session: %v", len(left), err)
	}
}
