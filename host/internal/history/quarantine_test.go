package history

import (
	"testing"

	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/manifest"
)

func TestOneProjectsFailuresDoNotQuarantineAnothers(t *testing.T) {
	db, err := pebblestore.Open(t.TempDir(), pebblestore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	broken, sound, same := New(db, "a/x.yaml"), New(db, "b/x.yaml"), Candidate{ID: manifest.Sum(nil)}
	for range MaxFailures {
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
