package journal_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

// sessionTree stores five sessions: a with its sub-agents b and d, b's sub-agent c, and the unrelated e. Each
// log has three chunks of two events.
func sessionTree(t *testing.T) *pebblestore.DB {
	t.Helper()
	db := memoryStore(t)
	parents := map[string]string{"b": "a", "c": "b", "d": "a"}
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		w, err := journal.Create(t.Context(), db, db.Locks(), journal.Session{ID: id, Kind: "test", Parent: parents[id]})
		must(t, err)
		var events []journal.Data
		for child, parent := range parents {
			if parent == id {
				events = append(events, journal.AgentSpawned{SessionID: child})
			}
		}
		for i := range 6 {
			w.Append(append(events[min(i, len(events)):], note("n"))[0])
			if i%2 == 1 {
				must(t, w.Flush(t.Context()))
			}
		}
		must(t, w.Close())
	}
	return db
}

func TestMendClosesWhatTheLossTouchesAndItsAncestors(t *testing.T) {
	chunk := func(id string, last int) string { return fmt.Sprintf("log/%s/%016x", id, last) }
	within := func(from, to string) store.Loss { return store.Loss{Ranges: []store.KeyRange{{From: from, To: to}}} }
	for name, tc := range map[string]struct {
		gone []string // gone lists the key prefixes that the test deletes.
		loss store.Loss
		want string // want lists the closed sessions, each as ID:MISSING.
	}{
		"other records":      {nil, within("failure/", "kv/z"), ""},
		"the end of a log":   {[]string{chunk("e", 6)}, within(chunk("e", 5), "log/f"), "e:0"},
		"a log's middle":     {[]string{chunk("e", 4)}, within(chunk("e", 3), chunk("e", 5)), "e:2"},
		"a parent's start":   {[]string{chunk("a", 2)}, within("kv/", chunk("a", 3)), "a:2"},
		"a grandchild's end": {[]string{chunk("c", 6)}, within(chunk("c", 5), "log/c0"), "a:0 b:0 c:0"},
		"all of a child":     {[]string{"log/d/", "session/d"}, within("log/d", "log/e"), "a:0 d:0"},
		"a child's record":   {[]string{"session/d"}, within("session/d", "session/e"), "a:0 d:0"},
		"a script's state":   {nil, within("session-state/e/", "session-state/f"), "e:0"},
		"any key":            {nil, store.Loss{Anywhere: true}, "a:0 b:0 c:0 d:0 e:0"},
	} {
		db := sessionTree(t)
		for _, prefix := range tc.gone {
			must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.DeletePrefix(prefix)}}))
		}
		closed, err := journal.Mend(t.Context(), db, tc.loss)
		must(t, err)
		var got []string
		for _, c := range closed {
			got = append(got, fmt.Sprint(c.ID, ":", c.Missing))
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: closed %q, want %q", name, got, tc.want)
		}
		for _, id := range []string{"a", "b", "c", "d", "e"} {
			w, err := journal.Open(t.Context(), db, db.Locks(), journal.Session{ID: id})
			if errors.Is(err, journal.ErrLostEvents) != strings.Contains(tc.want, id) {
				t.Errorf("%s: opening %s: %v", name, id, err)
			}
			if err == nil {
				must(t, w.Close())
			}
		}
	}
}

func TestMendMarksAGapOnce(t *testing.T) {
	db := sessionTree(t)
	must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Delete(fmt.Sprintf("log/e/%016x", 4))}}))
	for _, want := range []int{1, 0} {
		closed, err := journal.Mend(t.Context(), db, store.Loss{})
		if err != nil || len(closed) != want {
			t.Fatalf("Mend = %v, %v; want %d sessions", closed, err, want)
		}
	}
	var got []string
	for e, err := range journal.Read(t.Context(), db, "e", 1) {
		must(t, err)
		got = append(got, fmt.Sprint(e.Seq))
		if e.Kind == journal.KindEventsLost {
			got = append(got, string(e.Data))
		}
	}
	if want := `2 4 {"count":2} 5 6`; strings.Join(got, " ") != want {
		t.Errorf("the log is %q, want %s", got, want)
	}
	if record, err := journal.Lookup(t.Context(), db, "e"); err != nil || !record.LostEvents {
		t.Errorf("the record is %+v, %v", record, err)
	}
}
