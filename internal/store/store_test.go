package store

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

const childEnv = "STORE_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		if err := runChild(os.Args[1], os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, "child:", err)
			os.Exit(1)
		}
		return
	}
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop"))
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error = %v, want %q in it", err, part)
		}
	}
}

func open(tb testing.TB, dir string, opts Options) *DB {
	tb.Helper()
	db, err := Open(dir, opts)
	must(tb, err)
	tb.Cleanup(func() { must(tb, db.Close()) })
	return db
}

// pair returns the holder of a new store and a client of it.
func pair(tb testing.TB, dir string, opts Options) (holder, client *DB) {
	tb.Helper()
	holder = open(tb, dir, opts)
	must(tb, holder.Apply(tb.Context(), Batch{}))
	return holder, open(tb, dir, opts)
}

func eachRole(t *testing.T, test func(t *testing.T, db *DB)) {
	t.Helper()
	for i, role := range []string{"holder", "client"} {
		t.Run(role, func(t *testing.T) {
			holder, client := pair(t, t.TempDir(), Options{FS: vfs.NewMem()})
			test(t, []*DB{holder, client}[i])
		})
	}
}

func put(key, value string) Batch { return Batch{Writes: []Write{Set(key, []byte(value))}} }

func synced(b Batch) Batch {
	b.Sync = true
	return b
}

func keys(t *testing.T, s Store, r Range) (keys []string) {
	t.Helper()
	for e, err := range All(t.Context(), s, r) {
		must(t, err)
		keys = append(keys, e.Key)
	}
	return keys
}

func wantKeys(t *testing.T, s Store, want ...string) {
	t.Helper()
	if got := keys(t, s, Range{}); !slices.Equal(got, want) {
		t.Fatalf("keys = %q, want %q", got, want)
	}
}

// increment adds one to a counter, and returns the value that it wrote.
func increment(ctx context.Context, s Store, key string, sync bool) (int, error) {
	for {
		old, err := s.Get(ctx, key)
		unchanged := Equals(key, old)
		if errors.Is(err, ErrNotFound) {
			unchanged = Absent(key)
		} else if err != nil {
			return 0, err
		}
		n, _ := strconv.Atoi(string(old))
		b := put(key, strconv.Itoa(n+1))
		b.Conditions, b.Sync = []Condition{unchanged}, sync
		if err := s.Apply(ctx, b); !errors.Is(err, ErrConflict) {
			return n + 1, err
		}
	}
}

func TestStoreBehavesAsAMap(t *testing.T) {
	text := func(least int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte("\x00a\xff")), least, 3), func(b []byte) string { return string(b) })
	}
	value := rapid.SampledFrom([][]byte{nil, []byte("x"), []byte("y")})
	condition := rapid.Custom(func(t *rapid.T) Condition {
		return Condition{text(0).Draw(t, "key"), value.Draw(t, "value"), rapid.Bool().Draw(t, "absent")}
	})
	write := rapid.Custom(func(t *rapid.T) Write {
		op := rapid.SampledFrom([]Op{OpSet, OpSet, OpSet, OpDelete, OpDeletePrefix})
		return Write{op.Draw(t, "op"), text(1).Draw(t, "key"), value.Draw(t, "value")}
	})
	ctx := t.Context()
	holder, client := pair(t, t.TempDir(), Options{FS: vfs.NewMem()})
	either := func(t *rapid.T) *DB { return []*DB{holder, client}[rapid.IntRange(0, 1).Draw(t, "role")] }

	rapid.Check(t, func(t *rapid.T) {
		must(t, holder.Apply(ctx, Batch{Writes: []Write{DeletePrefix("\x00"), DeletePrefix("a"), DeletePrefix("\xff")}}))
		model := map[string][]byte{}
		t.Repeat(map[string]func(*rapid.T){
			"apply": func(t *rapid.T) {
				b := Batch{Conditions: rapid.SliceOfN(condition, 0, 2).Draw(t, "if"), Writes: rapid.SliceOfN(write, 0, 5).Draw(t, "then")}
				conflict := slices.ContainsFunc(b.Conditions, func(c Condition) bool {
					v, ok := model[c.Key]
					return ok == c.Absent || ok && !bytes.Equal(v, c.Value)
				})
				err := either(t).Apply(ctx, b)
				if conflict {
					if !errors.Is(err, ErrConflict) {
						t.Fatalf("Apply = %v, want a conflict", err)
					}
					return
				}
				must(t, err)
				for _, w := range b.Writes {
					maps.DeleteFunc(model, func(k string, _ []byte) bool {
						return k == w.Key || w.Op == OpDeletePrefix && strings.HasPrefix(k, w.Key)
					})
					if w.Op == OpSet {
						model[w.Key] = w.Value
					}
				}
			},
			"get": func(t *rapid.T) {
				key := text(0).Draw(t, "key")
				want, ok := model[key]
				if got, err := either(t).Get(ctx, key); !bytes.Equal(got, want) || ok != (err == nil) || ok == errors.Is(err, ErrNotFound) {
					t.Fatalf("Get = %q, %v, want %q, %v", got, err, want, ok)
				}
			},
			"scan": func(t *rapid.T) {
				r := Range{text(0).Draw(t, "prefix"), text(0).Draw(t, "after"), rapid.IntRange(0, 4).Draw(t, "limit"), rapid.Bool().Draw(t, "reverse")}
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
				must(t, err)
				if !slices.EqualFunc(got, want, func(e Entry, k string) bool { return e.Key == k && bytes.Equal(e.Value, model[k]) }) {
					t.Fatalf("Scan = %q, want keys %q", got, want)
				}
			},
		})
	})
}

func TestPagesAreBounded(t *testing.T) {
	eachRole(t, func(t *testing.T, db *DB) {
		var b Batch
		for i := range maxPageEntries + 10 {
			b.Writes = append(b.Writes, Set(fmt.Sprintf("small/%04d", i), nil))
		}
		for i := range 5 {
			b.Writes = append(b.Writes, Set(fmt.Sprint("large/", i), make([]byte, maxPageBytes/2)))
		}
		must(t, db.Apply(t.Context(), b))
		for _, tc := range []struct {
			Range
			page, all int
		}{
			{Range{Prefix: "small/"}, maxPageEntries, maxPageEntries + 10},
			{Range{Prefix: "small/", Limit: maxPageEntries + 3}, maxPageEntries, maxPageEntries + 3},
			{Range{Prefix: "large/", Reverse: true}, 2, 5},
			{Range{Prefix: "large/", Limit: 3}, 2, 3},
		} {
			page, err := db.Scan(t.Context(), tc.Range)
			must(t, err)
			if all := keys(t, db, tc.Range); len(page) != tc.page || len(all) != tc.all {
				t.Errorf("%+v: a page of %d and %d in all", tc, len(page), len(all))
			}
		}
	})
}

func TestLimits(t *testing.T) {
	value := bytes.Repeat([]byte("0123456789abcdef"), MaxValue/16+1)
	eachRole(t, func(t *testing.T, db *DB) {
		key, largest := strings.Repeat("k", maxKey), value[:MaxValue]
		must(t, db.Apply(t.Context(), Batch{Writes: []Write{Set(key, largest)}}))
		if got, err := db.Get(t.Context(), key); err != nil || !bytes.Equal(got, largest) {
			t.Fatalf("Get = %d bytes, %v", len(got), err)
		}
		for want, writes := range map[string][]Write{
			"the value of":  {Set("k", value[:MaxValue+1])},
			"16385 bytes":   {Delete(key + "k")},
			"empty key":     {DeletePrefix("")},
			"unknown op":    {{Op: 9, Key: "k"}},
			"the batch has": slices.Repeat([]Write{Set("k", largest)}, 4),
		} {
			wantError(t, db.Apply(t.Context(), Batch{Writes: append(writes, Set("other", nil))}), want)
		}
		wantKeys(t, db, key)
	})
}

func TestConditionsAreAtomic(t *testing.T) {
	holder, client := pair(t, t.TempDir(), Options{FS: vfs.NewMem()})
	var wg sync.WaitGroup
	for _, db := range slices.Repeat([]*DB{holder, client}, 4) {
		wg.Go(func() {
			for range 50 {
				if _, err := increment(t.Context(), db, "n", true); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if got, err := client.Get(t.Context(), "n"); string(got) != "400" {
		t.Errorf("n = %q, %v, want 400", got, err)
	}
}

func TestCancelledAndClosed(t *testing.T) {
	eachRole(t, func(t *testing.T, db *DB) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := db.Apply(ctx, put("k", "v")); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled Apply = %v", err)
		}
		wantKeys(t, db)

		started, ended := make(chan struct{}), make(chan error)
		go func() {
			err := db.Apply(t.Context(), put("k", "v"))
			for close(started); err == nil; {
				err = db.Apply(t.Context(), put("k", "v"))
			}
			ended <- err
		}()
		<-started
		must(t, db.Close())
		if err := <-ended; !errors.Is(err, ErrClosed) {
			t.Errorf("Apply during Close = %v", err)
		}
	})
}

func TestReadingCreatesNoDatabase(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	wantKeys(t, db)
	if _, err := os.Stat(db.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the store's folder: %v, want none", err)
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{})
	must(t, db.Apply(t.Context(), put("k", "v")))
	must(t, db.Close())
	current, newer := filepath.Join(db.dataDir(), formatPrefix+"2"), filepath.Join(db.dataDir(), formatPrefix+"3")
	must(t, os.Rename(current, newer))
	before, _ := filepath.Glob(filepath.Join(db.dataDir(), "*"))

	db = open(t, dir, Options{})
	_, err := db.Get(t.Context(), "k")
	wantError(t, err, "has format 3", "upgrade frockhost")
	if after, _ := filepath.Glob(filepath.Join(db.dataDir(), "*")); !slices.Equal(before, after) {
		t.Errorf("files changed from %q to %q", before, after)
	}
	must(t, os.Rename(newer, current))
	wantKeys(t, db, "k")
}
