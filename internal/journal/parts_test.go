package journal_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
)

// counting returns a text of about size bytes that never repeats, so that parts in the wrong order would
// show.
func counting(size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, "%dé\n", i)
	}
	return b.String()
}

func entries(t *testing.T, db store.Store, prefix string) (all []store.Entry) {
	t.Helper()
	for entry, err := range store.All(t.Context(), db, store.Range{Prefix: prefix}) {
		must(t, err)
		all = append(all, entry)
	}
	return all
}

func TestLargeEventsAreStoredAsSmallValues(t *testing.T) {
	db := memoryStore(t)
	w := openLog(t, db, "s")
	want := []string{counting(3 << 20), "between", strings.Repeat("x", 2<<20-len(`{"callId":"","by":"","reason":""}`)), counting(5 << 20)}
	for _, text := range want {
		w.Append(note(text))
	}
	must(t, w.Close())

	for after := range uint64(len(want)) {
		if !slices.Equal(notes(t, journal.Read(t.Context(), db, "s", after), after), want[after:]) {
			t.Errorf("the events after %d differ from those that were appended", after)
		}
	}
	latest, err := journal.Latest(t.Context(), db, "s")
	must(t, err)
	if data, err := journal.Decode[journal.ToolDenied](latest); err != nil || data.Reason != want[3] {
		t.Errorf("the latest event has %d bytes: %v", len(latest.Data), err)
	}
	for _, entry := range entries(t, db, "log") {
		if len(entry.Value) > 1<<20 {
			t.Errorf("%s has %d bytes", entry.Key, len(entry.Value))
		}
	}

	_, err = journal.Remove(t.Context(), db, db.Locks(), []journal.Removal{{ID: "s", Last: latest.Seq}})
	must(t, err)
	if left := entries(t, db, "log"); len(left) > 0 {
		t.Errorf("%s outlives its session", left[0].Key)
	}
}

func TestAnEventThatLostAPartIsNotTakenForWhole(t *testing.T) {
	db := memoryStore(t)
	w := openLog(t, db, "s")
	w.Append(note(strings.Repeat("x", 2<<20))) // This event would still be valid JSON if a middle part were missing.
	w.Append(note("later"))
	must(t, w.Close())
	must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Delete(entries(t, db, "log-part/")[3].Key)}}))

	var kinds []journal.Kind
	for e, err := range journal.Read(t.Context(), db, "s", 0) {
		must(t, err)
		kinds = append(kinds, e.Kind)
	}
	if want := []journal.Kind{journal.KindOversized, journal.KindToolDenied}; !slices.Equal(kinds, want) {
		t.Errorf("got %q, want %q", kinds, want)
	}
	if closed, err := journal.Mend(t.Context(), db, store.Loss{}); err != nil || len(closed) != 1 || closed[0].Missing != 1 {
		t.Errorf("a repair closed %v: %v", closed, err)
	}
}

func TestWritersShareOneBoundOnWhatIsNotStored(t *testing.T) {
	db := memoryStore(t)
	var down atomic.Bool
	down.Store(true)
	failing := failingWhile(t, db, &down)
	var backlog journal.Backlog
	join := func(id string) *journal.Writer {
		w := openLog(t, failing, id)
		backlog.Join(w)
		return w
	}
	text := strings.Repeat("x", 14<<20) // An event of this size is within the backlog limit of a single writer.
	var behind []*journal.Writer
	for i := range 7 {
		w := join(fmt.Sprint("s", i))
		must(t, w.Ready(t.Context()))
		w.Append(note(text))
		behind = append(behind, w)
	}
	newcomer := join("new")
	if err := newcomer.Ready(t.Context()); !errors.Is(err, errDown) {
		t.Errorf("a writer with no events of its own got %v, want the store's error", err)
	}
	must(t, openLog(t, failing, "apart").Ready(t.Context()))

	down.Store(false)
	must(t, newcomer.Ready(t.Context()))
	for _, w := range behind {
		must(t, w.Close())
	}
	wantNotes(t, db, "s6", text)
}
