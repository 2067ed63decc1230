package state

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/manifest"
)

func open(t *testing.T, dir string) *pebblestore.DB {
	t.Helper()
	db, err := pebblestore.Open(dir, pebblestore.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConcurrentFailuresAllCount(t *testing.T) {
	dir, c := t.TempDir(), Candidate{ID: "sha256:aa"}
	var wg sync.WaitGroup
	for range 8 {
		h := NewHistory(open(t, dir), "x")
		wg.Go(func() {
			if _, err := h.Fail(t.Context(), c, nil); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	h := NewHistory(open(t, dir), "x")
	if r, err := h.Propose(t.Context(), c); err != nil || r.Failures != 8 || r.Status != Quarantined {
		t.Errorf("got %+v, %v", r, err)
	}
	check(t, h.Activate(t.Context(), c, nil))
	if r, err := h.Fail(t.Context(), c, nil); err != nil || r.Failures != 1 || r.Status != Failed {
		t.Errorf("after a success, got %+v, %v", r, err)
	}
}

type countingStore struct {
	store.Store
	batches int
}

func (s *countingStore) Apply(ctx context.Context, b store.Batch) error {
	s.batches++
	return s.Store.Apply(ctx, b)
}

func TestUnchangedGenerationWritesNothing(t *testing.T) {
	db := &countingStore{Store: open(t, t.TempDir())}
	h, c := NewHistory(db, "x"), Candidate{ID: "sha256:aa", Pins: []composition.Pin{{Source: "./a"}}}
	for range 3 {
		_, err := h.Propose(t.Context(), c)
		check(t, err)
		check(t, h.Activate(t.Context(), c, c.Pins))
	}
	if db.batches != 2 {
		t.Errorf("got %d batches, want only the first two", db.batches)
	}
	if good, err := NewHistory(db, "another").Good(t.Context()); err != nil || len(good) > 0 {
		t.Errorf("another composition has the good pins %v, %v", good, err)
	}
}

func TestFindWantsAUniquePrefix(t *testing.T) {
	db := open(t, t.TempDir())
	for _, id := range []manifest.Digest{"sha256:ab", "sha256:ac"} {
		check(t, NewHistory(db, "x").Activate(t.Context(), Candidate{ID: id}, nil))
	}
	if r, err := (&Folder{Store: db}).FindGeneration(t.Context(), "AB"); err != nil || r.Status != Superseded {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := (&Folder{Store: db}).FindGeneration(t.Context(), "sha256:a"); err == nil || !strings.Contains(err.Error(), "more digits") {
		t.Errorf("an ambiguous prefix gave %v", err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	db := open(t, t.TempDir())
	check(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(headPrefix+"x", []byte(`{"version":2}`))}}))
	if err := NewHistory(db, "x").Activate(t.Context(), Candidate{ID: "sha256:aa"}, nil); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestLeaseOfADeadProcessCountsForNothing(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	folder := &Folder{Store: db, Locks: db.Locks()}
	release, err := folder.Lease(t.Context(), []manifest.Digest{"held"})
	check(t, err)
	defer release()
	abandoned, err := encode([]manifest.Digest{"abandoned"})
	check(t, err)
	check(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(leasePrefix+"dead", abandoned)}}))
	if needed, err := folder.LiveBlobs(t.Context()); err != nil || len(needed) != 1 || !needed["held"] {
		t.Errorf("got %v, %v", needed, err)
	}
}
func TestOneProjectsFailuresDoNotQuarantineAnothers(t *testing.T) {
	db := open(t, t.TempDir())
	broken, sound, same := NewHistory(db, "a/x.yaml"), NewHistory(db, "b/x.yaml"), Candidate{ID: manifest.Sum(nil)}
	for range maxFailures {
		if _, err := broken.Fail(t.Context(), same, nil); err != nil {
			t.Fatal(err)
		}
	}
	for h, want := range map[*History]Status{broken: Quarantined, sound: Failed} {
		if r, err := h.Propose(t.Context(), same); err != nil || r.Status != want {
			t.Errorf("%s: got %s and %v, want %s", h.headKey, r.Status, err, want)
		}
	}
	if r, err := sound.Fail(t.Context(), same, nil); err != nil || r.Failures != 1 {
		t.Errorf("its own first failure counts as %d: %v", r.Failures, err)
	}
}
