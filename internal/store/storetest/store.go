package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/internal/store"
)

func storeBehavesAsAMap(t *testing.T, db, other Client) {
	text := func(least int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte("\x00a\xff")), least, 3), func(b []byte) string { return string(b) })
	}
	value := rapid.SampledFrom([][]byte{nil, []byte("x"), []byte("y")})
	condition := rapid.Custom(func(t *rapid.T) store.Condition {
		return store.Condition{Key: text(0).Draw(t, "key"), Value: value.Draw(t, "value"), Absent: rapid.Bool().Draw(t, "absent")}
	})
	write := rapid.Custom(func(t *rapid.T) store.Write {
		op := rapid.SampledFrom([]store.Op{store.OpSet, store.OpSet, store.OpSet, store.OpDelete, store.OpDeletePrefix})
		return store.Write{Op: op.Draw(t, "op"), Key: text(1).Draw(t, "key"), Value: value.Draw(t, "value")}
	})
	ctx := t.Context()
	either := func(t *rapid.T) Client { return []Client{db, other}[rapid.IntRange(0, 1).Draw(t, "client")] }

	rapid.Check(t, func(t *rapid.T) {
		Must(t, db.Apply(ctx, store.Batch{Writes: []store.Write{store.DeletePrefix("\x00"), store.DeletePrefix("a"), store.DeletePrefix("\xff")}}))
		model := map[string][]byte{}
		t.Repeat(map[string]func(*rapid.T){
			"apply": func(t *rapid.T) {
				b := store.Batch{Conditions: rapid.SliceOfN(condition, 0, 2).Draw(t, "if"), Writes: rapid.SliceOfN(write, 0, 5).Draw(t, "then")}
				conflict := slices.ContainsFunc(b.Conditions, func(c store.Condition) bool {
					v, ok := model[c.Key]
					return ok == c.Absent || ok && !bytes.Equal(v, c.Value)
				})
				err := either(t).Apply(ctx, b)
				if conflict {
					if !errors.Is(err, store.ErrConflict) {
						t.Fatalf("Apply = %v, want a conflict", err)
					}
					return
				}
				Must(t, err)
				for _, w := range b.Writes {
					maps.DeleteFunc(model, func(k string, _ []byte) bool {
						return k == w.Key || w.Op == store.OpDeletePrefix && strings.HasPrefix(k, w.Key)
					})
					if w.Op == store.OpSet {
						model[w.Key] = w.Value
					}
				}
			},
			"get": func(t *rapid.T) {
				key := text(0).Draw(t, "key")
				want, ok := model[key]
				if got, err := either(t).Get(ctx, key); !bytes.Equal(got, want) || ok != (err == nil) || ok == errors.Is(err, store.ErrNotFound) {
					t.Fatalf("Get = %q, %v, want %q, %v", got, err, want, ok)
				}
			},
			"scan": func(t *rapid.T) {
				r := store.Range{Prefix: text(0).Draw(t, "prefix"), After: text(0).Draw(t, "after")}
				r.Limit, r.Reverse = rapid.IntRange(0, 4).Draw(t, "limit"), rapid.Bool().Draw(t, "reverse")
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool {
					return !strings.HasPrefix(k, r.Prefix) || r.After != "" && (k == r.After || k < r.After != r.Reverse)
				})
				if r.Reverse {
					slices.Reverse(want)
				}
				if r.Limit > 0 {
					want = want[:min(r.Limit, len(want))]
				}
				got, err := either(t).Scan(ctx, r)
				Must(t, err)
				if !slices.EqualFunc(got, want, func(e store.Entry, k string) bool { return e.Key == k && bytes.Equal(e.Value, model[k]) }) {
					t.Fatalf("Scan = %q, want keys %q", got, want)
				}
			},
		})
	})
}

func pagesAreBounded(t *testing.T, db, _ Client) {
	var b store.Batch
	for i := range store.MaxPageEntries + 10 {
		b.Writes = append(b.Writes, store.Set(fmt.Sprintf("small/%04d", i), nil))
	}
	for i := range 5 {
		b.Writes = append(b.Writes, store.Set(fmt.Sprint("large/", i), make([]byte, store.MaxPageBytes/2)))
	}
	Must(t, db.Apply(t.Context(), b))
	for _, tc := range []struct {
		store.Range
		page, all int
	}{
		{store.Range{Prefix: "small/"}, store.MaxPageEntries, store.MaxPageEntries + 10},
		{store.Range{Prefix: "small/", Limit: store.MaxPageEntries + 3}, store.MaxPageEntries, store.MaxPageEntries + 3},
		{store.Range{Prefix: "large/", Reverse: true}, 2, 5},
		{store.Range{Prefix: "large/", Limit: 3}, 2, 3},
	} {
		page, err := db.Scan(t.Context(), tc.Range)
		Must(t, err)
		if all := keys(t, db, tc.Range); len(page) != tc.page || len(all) != tc.all {
			t.Errorf("%+v: a page of %d and %d in all", tc, len(page), len(all))
		}
	}
}

func limits(t *testing.T, db, _ Client) {
	value := bytes.Repeat([]byte("0123456789abcdef"), store.MaxValue/16+1)
	key, largest := strings.Repeat("k", store.MaxKey), value[:store.MaxValue]
	Must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(key, largest)}}))
	if got, err := db.Get(t.Context(), key); err != nil || !bytes.Equal(got, largest) {
		t.Fatalf("Get = %d bytes, %v", len(got), err)
	}
	for want, writes := range map[string][]store.Write{
		"the value of":  {store.Set("k", value[:store.MaxValue+1])},
		"16385 bytes":   {store.Delete(key + "k")},
		"empty key":     {store.DeletePrefix("")},
		"unknown op":    {{Op: 9, Key: "k"}},
		"the batch has": slices.Repeat([]store.Write{store.Set("k", largest)}, 4),
	} {
		WantError(t, db.Apply(t.Context(), store.Batch{Writes: append(writes, store.Set("other", nil))}), want)
	}
	WantKeys(t, db, key)
}

func conditionsAreAtomic(t *testing.T, db, other Client) {
	var wg sync.WaitGroup
	for _, db := range slices.Repeat([]Client{db, other}, 4) {
		wg.Go(func() {
			for range 50 {
				if _, err := Increment(t.Context(), db, "n", true); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if got, err := other.Get(t.Context(), "n"); string(got) != "400" {
		t.Errorf("n = %q, %v, want 400", got, err)
	}
}

func quotaHolds(t *testing.T, db, other Client) {
	quota := store.Quota{Prefix: "p/", Ledger: "sum", Limit: 2 * (store.EntryCost + len("a") + len("1"))}
	write := func(db Client, w store.Write) error {
		return db.Apply(t.Context(), store.Batch{Writes: []store.Write{w}, Quota: quota})
	}
	one := []byte("1")
	Must(t, write(db, store.Set("p/a", one)))
	Must(t, write(other, store.Set("p/b", one)))

	for _, ledger := range []store.Write{store.Set("unrelated", nil), store.Set("sum", []byte("{}")), store.Delete("sum")} {
		Must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{ledger}}))
		if err := write(other, store.Set("p/c", one)); !errors.Is(err, store.ErrQuota) {
			t.Errorf("after %+v, a third entry gave %v", ledger, err)
		}
		Must(t, write(other, store.Delete("p/b")))
		Must(t, write(other, store.Set("p/b", one)))
	}
}

func cancelledAndClosed(t *testing.T, db, _ Client) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := db.Apply(ctx, Put("k", "v")); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled Apply = %v", err)
	}
	WantKeys(t, db)

	started, ended := make(chan struct{}), make(chan error)
	go func() {
		err := db.Apply(t.Context(), Put("k", "v"))
		close(started)
		for err == nil {
			err = db.Apply(t.Context(), Put("k", "v"))
		}
		ended <- err
	}()
	<-started
	Must(t, db.Close())
	if err := <-ended; !errors.Is(err, store.ErrClosed) {
		t.Errorf("Apply during Close = %v", err)
	}
}
