package store

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host/internal/project"
	state "github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/internal/wire"
)

// open returns a bucket as another process would have it.
func open(t *testing.T, dir string, quota int) *bucket {
	t.Helper()
	db, err := pebblestore.Open(dir, pebblestore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return newBucket(db, project.Owner{PackageID: "p"}, quota)
}

func TestQuotaHoldsAcrossProcesses(t *testing.T) {
	const fits = 20
	dir, value := t.TempDir(), []byte("value")
	quota := fits * cost("100", value)
	var (
		stored atomic.Int64
		wg     sync.WaitGroup
	)
	for p := range 3 {
		b := open(t, dir, quota)
		for i := range fits {
			wg.Go(func() {
				if err := b.apply(t.Context(), change{key: strconv.Itoa(100 + p*fits + i), value: value}); err == nil {
					stored.Add(1)
				} else if wire.CodeOf(err) != wire.CodeDenied {
					t.Error(err)
				}
			})
		}
	}
	wg.Wait()
	b := open(t, dir, quota)
	page, err := b.page(t.Context(), "", "")
	if err != nil || stored.Load() != fits || len(page.GetEntries()) != fits {
		t.Fatalf("%d writes succeeded and %d are stored (%v), want %d", stored.Load(), len(page.GetEntries()), err, fits)
	}

	// A full store can be overwritten, and a deletion makes room.
	key := string(page.GetEntries()[0].GetKey())
	for _, c := range []change{{key: key, value: []byte("other")}, {key: key}, {key: "new", value: value}} {
		if err := b.apply(t.Context(), c); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestSwapTellsEmptyFromAbsent(t *testing.T) {
	b, empty := open(t, t.TempDir(), quota), []byte{}
	for i, step := range []struct {
		old, value []byte
		want       wire.Code
	}{
		{empty, []byte("a"), wire.CodeConflict},
		{nil, empty, ""},
		{nil, []byte("a"), wire.CodeConflict},
		{empty, []byte("a"), ""},
		{[]byte("b"), nil, wire.CodeConflict},
		{[]byte("a"), nil, ""},
		{nil, empty, ""},
	} {
		err := b.apply(t.Context(), change{key: "k", swap: true, old: step.old, value: step.value})
		if wire.CodeOf(err) != step.want || step.want == "" && err != nil {
			t.Fatalf("step %d: got %v, want code %q", i, err, step.want)
		}
	}
}

func cost(key string, value []byte) int { return state.EntryCost + len(key) + len(value) }
