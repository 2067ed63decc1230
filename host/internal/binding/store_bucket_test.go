package binding

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/internal/wire"
)

// openBucket opens the store in dir anew and returns a bucket in it, as another process would.
func openBucket(t *testing.T, dir string, quota int) *bucket {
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
		b := openBucket(t, dir, quota)
		for i := range fits {
			wg.Go(func() {
				if err := b.apply(t.Context(), bucketChange{key: strconv.Itoa(100 + p*fits + i), value: value}); err == nil {
					stored.Add(1)
				} else if wire.CodeOf(err) != wire.CodeDenied {
					t.Error(err)
				}
			})
		}
	}
	wg.Wait()
	b := openBucket(t, dir, quota)
	page, err := b.page(t.Context(), "", "")
	if err != nil || stored.Load() != fits || len(page.GetEntries()) != fits {
		t.Fatalf("%d writes succeeded and %d are stored (%v), want %d", stored.Load(), len(page.GetEntries()), err, fits)
	}

	// In a full store a value can still be overwritten, and a deletion makes room for a new one.
	key := string(page.GetEntries()[0].GetKey())
	for _, c := range []bucketChange{{key: key, value: []byte("other")}, {key: key}, {key: "new", value: value}} {
		if err := b.apply(t.Context(), c); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestSwapTellsEmptyFromAbsent(t *testing.T) {
	b, empty := openBucket(t, t.TempDir(), storeQuota), []byte{}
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
		err := b.apply(t.Context(), bucketChange{key: "k", swap: true, old: step.old, value: step.value})
		if wire.CodeOf(err) != step.want || step.want == "" && err != nil {
			t.Fatalf("step %d: got %v, want code %q", i, err, step.want)
		}
	}
}

func cost(key string, value []byte) int { return store.EntryCost + len(key) + len(value) }

func TestRecountStoresFreesTheQuotaOfLostValues(t *testing.T) {
	value := []byte("value")
	b := openBucket(t, t.TempDir(), 2*cost("k1", value))
	for _, key := range []string{"k1", "k2"} {
		if err := b.apply(t.Context(), bucketChange{key: key, value: value}); err != nil {
			t.Fatal(err)
		}
	}
	lost := b.quota.Prefix + "k1"
	err := b.db.Apply(t.Context(), store.Batch{Writes: []store.Write{
		store.Delete(lost), store.Set("kv/aardvark@1/entry/k", nil), store.Set("kv/zebra@1/entry/k", nil), store.Set("kv/zebra@2/entry/k", nil),
	}})
	if err != nil {
		t.Fatal(err)
	}
	if b.apply(t.Context(), bucketChange{key: "k3", value: value}) == nil {
		t.Fatal("the lost value no longer counts, even before RecountStores")
	}

	packages, err := RecountStores(t.Context(), b.db, store.Loss{Ranges: []store.KeyRange{{From: lost}}})
	if err != nil || !slices.Equal(packages, []string{"p", "zebra"}) {
		t.Errorf("RecountStores = %q, %v", packages, err)
	}
	if err := b.apply(t.Context(), bucketChange{key: "k3", value: value}); err != nil {
		t.Error(err)
	}
}
