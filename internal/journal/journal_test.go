package journal_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, dir string, files vfs.FS) *store.DB {
	t.Helper()
	db, err := store.Open(dir, store.Options{FS: files})
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func openLog(t *testing.T, db store.Store, dir, id string) *journal.Writer {
	t.Helper()
	w, err := journal.Open(t.Context(), db, dir, journal.Session{ID: id, Kind: "test"})
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func note(text string) journal.Data { return journal.ToolDenied{Reason: text} }

// notes returns the text of each event, and checks that their numbers follow after without a gap.
func notes(t *testing.T, events iter.Seq2[journal.Event, error], after uint64) (all []string) {
	t.Helper()
	for e, err := range events {
		must(t, err)
		if after++; e.Seq != after {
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

// intercepted lets a test decide what becomes of each batch.
type intercepted struct {
	store.Store
	apply func(store.Batch) error
}

func (s intercepted) Apply(_ context.Context, b store.Batch) error { return s.apply(b) }

func TestConcurrentEventsAreGaplessAndReadableFromAnywhere(t *testing.T) {
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
	w := openLog(t, db, dir, "café")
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
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
	for _, id := range []string{"a", "ab", "a"} {
		w := openLog(t, db, dir, id)
		w.Append(note(id))
		must(t, w.Close())
	}
	must(t, openLog(t, db, dir, "silent").Close())
	if _, err := journal.Lookup(t.Context(), db, "silent"); !errors.Is(err, journal.ErrNoSession) {
		t.Errorf("a session with no event: %v", err)
	}
	wantNotes(t, db, "a", "a a")

	remove := func(last uint64, want bool) {
		t.Helper()
		if removed, err := journal.Remove(t.Context(), db, dir, []journal.Removal{{ID: "a", Last: last}}); (len(removed) == 1) != want || err != nil {
			t.Errorf("Remove = %v, %v, want %v", removed, err, want)
		}
	}
	owner := openLog(t, db, dir, "a")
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
		if _, err := journal.Create(nil, t.TempDir(), journal.Session{ID: id}); err == nil {
			t.Errorf("%q names a session", id)
		}
	}
}

func TestWriteOfUnknownOutcomeIsNotDoubled(t *testing.T) {
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
	var lose atomic.Bool
	w := openLog(t, intercepted{db, func(b store.Batch) error {
		err := db.Apply(t.Context(), b)
		if lose.Load() {
			return errors.New("the answer was lost")
		}
		return err
	}}, dir, "s")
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
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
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
	}}, dir, "s")
	first.Append(note("one"))
	must(t, first.Flush(t.Context()))
	stall.Store(true)
	first.Append(note("stale"))
	first.Append(note("stale"))
	if first.Close() == nil {
		t.Error("Close does not say that events were lost")
	}

	second := openLog(t, db, dir, "s")
	second.Append(note("two"))
	must(t, second.Close())
	if err := db.Apply(t.Context(), *late.Load()); !errors.Is(err, store.ErrConflict) {
		t.Errorf("the late write: %v", err)
	}
	wantNotes(t, db, "s", "one two")
}

func TestBacklogHoldsWorkBackUntilTheStoreRecovers(t *testing.T) {
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
	var down atomic.Bool
	errDown := errors.New("down")
	w := openLog(t, intercepted{db, func(b store.Batch) error {
		if down.Load() {
			return errDown
		}
		return db.Apply(t.Context(), b)
	}}, dir, "s")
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
	if last, err := journal.Last(t.Context(), db, "s"); last != 16 || err != nil {
		t.Errorf("Last = %d, %v", last, err)
	}
}
