package journal_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
)

// batchCounter counts the batches that pass through it.
type batchCounter struct {
	store.Store
	batches int
}

func (c *batchCounter) Apply(ctx context.Context, b store.Batch) error {
	c.batches++
	return c.Store.Apply(ctx, b)
}

func TestManySessionsAreRemovedInFewBatches(t *testing.T) {
	const sessions = 450
	dir := t.TempDir()
	db := openStore(t, dir, vfs.NewMem())
	var all []journal.Removal
	for i := range sessions {
		w := openLog(t, db, dir, fmt.Sprint("s", i))
		all = append(all, journal.Removal{ID: w.Session().ID, Last: w.Append(note("first"))})
		must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(journal.StateKey(w.Session().ID, "p"), nil)}}))
		if i == 4 { // whose id starts those of fifty others
			w.Append(note("second"))
		}
		must(t, w.Close())
	}
	counter := &batchCounter{Store: db}
	removed, err := journal.Remove(t.Context(), counter, dir, all)
	if err != nil || len(removed) != sessions-1 || counter.batches > 5 {
		t.Errorf("removed %d sessions in %d batches: %v", len(removed), counter.batches, err)
	}
	wantNotes(t, db, "s4", "first second")
	if left, err := db.Scan(t.Context(), store.Range{}); len(left) != 3 || err != nil {
		t.Errorf("the store holds %d keys, want the record, chunk and state of one session: %v", len(left), err)
	}
}
