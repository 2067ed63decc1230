package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

// keyWriter is a Mender that writes the key "fence", by which a test can tell that Mend has run.
type keyWriter struct{}

func (keyWriter) Mend(ctx context.Context, rebuilt store.Store, _ store.Loss) error {
	return rebuilt.Apply(ctx, put("fence", "up"))
}

// The disk fails at each step of a repair in turn, and keeps failing, so that the repair cannot clean up.
// That leaves the files as a kill would.
func TestRepairCanBeCutOffAtAnyStep(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	_, closed, commits := s.fillLog()
	m := closed.flipped(closed.newest("*.log"), commits[7].end-1, 0)
	sawNoDatabase := false
	for step, reached := int64(1), true; reached; step++ {
		s.restore(m)
		var steps atomic.Int64
		dying := errorfs.Wrap(s.files, errorfs.InjectorFunc(func(op errorfs.Op) error {
			switch op.Kind {
			case errorfs.OpCreate, errorfs.OpRename, errorfs.OpRemoveAll, errorfs.OpFileSync, errorfs.OpFileSyncData:
				if steps.Add(1) >= step {
					return syscall.ENOSPC
				}
			}
			return nil
		}))
		_, cutOff := Repair(t.Context(), s.dir, Options{FS: dying}, keyWriter{})
		reached = steps.Load() >= step
		sawNoDatabase = sawNoDatabase || !exists(s.files, s.dataDir())

		if got, err := s.read(); !errors.Is(err, store.ErrDamaged) && got["fence"] != "up" {
			t.Fatalf("step %d (%v): the store opens unmended, with %d keys; %v", step, cutOff, len(got), err)
		}
		_, err := Repair(t.Context(), s.dir, Options{FS: s.files}, keyWriter{})
		must(t, err)
		if got, err := s.read(); err != nil || got["fence"] != "up" || len(got) != len(s.want) {
			t.Fatalf("step %d (%v): %d keys after the next repair; %v", step, cutOff, len(got), err)
		}
		names, err := s.files.List(s.files.PathDir(s.dataDir()))
		must(t, err)
		if strings.Count(fmt.Sprint(names), keptPrefix) != 1 {
			t.Fatalf("step %d: the store's folder has %q", step, names)
		}
	}
	if !sawNoDatabase {
		t.Error("no step fell between the two renames")
	}
}

func TestRepairWaitsForEveryProcessToEnd(t *testing.T) {
	s := newFixture(t)
	m := s.fillTables()
	name := m.named("*.sst")[0]
	s.restore(m.flipped(name, len(m[name])/2, 0))
	repair := func() error {
		_, err := Repair(t.Context(), s.dir, Options{FS: s.files}, noMending{})
		return err
	}
	held := fmt.Sprintf("held by process %d: end every frockhost", os.Getpid())

	holder := s.open()
	_, err := holder.Get(t.Context(), "key/000")
	must(t, err)
	wantError(t, repair(), held)
	must(t, holder.Close())

	unlock, err := statedir.Lock(s.dir, "session/open")
	must(t, err)
	wantError(t, repair(), held)
	unlock()
	must(t, repair())
	must(t, s.open().Apply(t.Context(), put("k", "v")))
}

func TestRepairLeavesAWholeStoreAlone(t *testing.T) {
	dir, opts := t.TempDir(), Options{FS: vfs.NewMem()}
	for range 2 { // The first round has no database, and the second has one with a running holder.
		if done, err := Repair(t.Context(), dir, opts, keyWriter{}); err != nil || done.Copy != "" {
			t.Errorf("Repair = %+v, %v", done, err)
		}
		db, _ := pair(t, dir, opts)
		wantKeys(t, db)
	}
}

func TestLossTouches(t *testing.T) {
	loss := store.Loss{Ranges: rangesOf([]span{{"ulog/c", "ulog/d/5"}, {"h", "ua"}, {"ulog/b/7", "ulog/c"}, {"uz", "v"}, {"i", "n"}})}
	for prefix, want := range map[string]bool{
		"0": true, "a": false, "log/a/": false, "log/": true, "log/b/": true, "log/b/6": false,
		"log/c/": true, "log/d/": true, "log/d/5": false, "log/e/": false, "zz": true,
	} {
		if loss.Touches(prefix) != want {
			t.Errorf("%q touches %q: want %v", loss.Ranges, prefix, want)
		}
	}
}
