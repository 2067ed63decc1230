package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/store"
)

// faulty returns a file system that calls decide before each creation, rename, write and sync. An error from
// decide fails the operation.
func faulty(files vfs.FS, decide func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch op.Kind {
		case errorfs.OpCreate, errorfs.OpRename, errorfs.OpReuseForWrite, errorfs.OpFileWrite, errorfs.OpFileSync, errorfs.OpFileSyncData:
			return decide(op)
		default:
			return nil
		}
	}))
}

func failingWhile(failing *atomic.Bool, errno syscall.Errno) vfs.FS {
	return faulty(vfs.NewMem(), func(errorfs.Op) error {
		if failing.Load() {
			return errno
		}
		return nil
	})
}

func isLogSync(op errorfs.Op) bool {
	return strings.HasSuffix(op.Path, ".log") && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData)
}

func TestFullDiskThenRecovery(t *testing.T) {
	var full atomic.Bool
	holder, client := pair(t, t.TempDir(), Options{FS: failingWhile(&full, syscall.ENOSPC)})
	must(t, holder.Apply(t.Context(), put("before", "v")))

	full.Store(true)
	for _, b := range []store.Batch{put("lost", "v"), synced(put("lost", "v")), put("lost", strings.Repeat("v", 3<<20))} {
		if err := holder.Apply(t.Context(), b); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("Apply = %v, want ENOSPC", err)
		}
		wantError(t, client.Apply(t.Context(), b), syscall.ENOSPC.Error(), "make room")
		wantKeys(t, holder, "before")
		wantKeys(t, client, "before")
	}
	must(t, holder.Close())
	wantKeys(t, client, "before") // The client becomes the holder while the disk is still full.

	full.Store(false)
	must(t, client.Apply(t.Context(), synced(put("later", "v"))))
	wantKeys(t, client, "before", "later")
}

// The test creates a database, switches logs, flushes and reopens. It repeats that sequence with the disk
// filling up at each file operation in turn.
func TestDiskFillsAtEveryStep(t *testing.T) {
	sizes := []int{10, 150 << 10, 150 << 10, 10, 2200 << 10, 10}
	for step, reached := int64(1), true; reached; step++ {
		var steps, logWrites atomic.Int64
		var repaired atomic.Bool
		files := vfs.NewCrashableMem()
		opts := Options{FS: faulty(files, func(op errorfs.Op) error {
			// A large record takes many writes to the log. Only every eighth counts as a step, to keep the
			// test short.
			if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log") && steps.Load() < step && logWrites.Add(1)%8 != 0 {
				return nil
			}
			if steps.Add(1) >= step && !repaired.Load() {
				return syscall.ENOSPC
			}
			return nil
		})}
		dir := t.TempDir()
		db := open(t, dir, opts)
		var acknowledged []string
		for i, size := range sizes {
			key := fmt.Sprint("k", i)
			err := db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(key, make([]byte, size))}, Sync: i%2 == 0})
			if err == nil {
				acknowledged = append(acknowledged, key)
			} else if !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("step %d: %v", step, err)
			}
			if i == 3 {
				must(t, db.Close())
				db = open(t, dir, opts)
			}
			if err != nil {
				break
			}
		}
		reached = steps.Load() >= step
		repaired.Store(true)
		must(t, db.Apply(t.Context(), synced(put("last", "v"))))
		acknowledged = append(acknowledged, "last")
		wantKeys(t, db, acknowledged...)

		crashed := files.CrashClone(vfs.CrashCloneCfg{})
		must(t, db.Close())
		db = open(t, dir, Options{FS: crashed})
		wantKeys(t, db, acknowledged...)
		must(t, db.Close())
		if !reached && step < 40 {
			t.Fatalf("only %d steps", step)
		}
	}
}

// Without the guardFS, pebble would retry a failed flush for ever, and commits would stall behind it.
func TestFailingBackgroundWork(t *testing.T) {
	for _, part := range []string{".sst", "MANIFEST"} {
		var failing atomic.Bool
		db, _ := pair(t, t.TempDir(), Options{FS: faulty(vfs.NewMem(), func(op errorfs.Op) error {
			if failing.Load() && op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, part) {
				return syscall.ENOSPC
			}
			return nil
		})})
		var acknowledged []string
		write := func() error {
			key := fmt.Sprintf("%04d", len(acknowledged))
			err := db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(key, make([]byte, 200<<10))}})
			if err == nil {
				acknowledged = append(acknowledged, key)
			}
			return err
		}
		for range 70 { // These writes are enough to make pebble reuse the files of old logs.
			must(t, write())
		}
		failing.Store(true)
		for write() == nil {
			if len(acknowledged) > 300 {
				t.Fatalf("writes go on although no %s can be written", part)
			}
		}
		wantKeys(t, db, acknowledged...)
		failing.Store(false)
		must(t, write())
		wantKeys(t, db, acknowledged...)
	}
}

func TestPowerLoss(t *testing.T) {
	dir, files := t.TempDir(), vfs.NewCrashableMem()
	holder, client := pair(t, dir, Options{FS: files})
	must(t, holder.Apply(t.Context(), put("1 before a sync", "v")))
	must(t, client.Apply(t.Context(), synced(put("2 synced", "v"))))
	must(t, holder.Apply(t.Context(), put("3 unsynced", "v")))
	crashed := files.CrashClone(vfs.CrashCloneCfg{})
	must(t, holder.Close())
	closed := files.CrashClone(vfs.CrashCloneCfg{})

	db := open(t, dir, Options{FS: crashed})
	wantKeys(t, db, "1 before a sync", "2 synced")
	must(t, db.Close())
	wantKeys(t, open(t, dir, Options{FS: closed}), "1 before a sync", "2 synced", "3 unsynced")
}

// A gate counts the syncs of the write-ahead log. While it is armed, it blocks the next sync until the test
// sends that sync's result.
type gate struct {
	armed   atomic.Bool
	syncs   atomic.Int32
	entered chan struct{}
	verdict chan error
}

// gated returns a holder whose commit of the key "first" is blocked in its fsync by the gate.
func gated(t *testing.T) (db *DB, g *gate, first <-chan error) {
	t.Helper()
	g = &gate{entered: make(chan struct{}), verdict: make(chan error)}
	db, _ = pair(t, t.TempDir(), Options{FS: faulty(vfs.NewMem(), func(op errorfs.Op) error {
		if !isLogSync(op) {
			return nil
		}
		g.syncs.Add(1)
		if !g.armed.Swap(false) {
			return nil
		}
		g.entered <- struct{}{}
		return <-g.verdict
	})})
	g.syncs.Store(0)
	g.armed.Store(true)
	first = enqueue(t.Context(), db, synced(put("first", "v")), 0)
	<-g.entered
	return db, g, first
}

// enqueue applies b in the background, and returns once the commit queue holds length batches.
func enqueue(ctx context.Context, db *DB, b store.Batch, length int) <-chan error {
	result := make(chan error, 1)
	go func() { result <- db.Apply(ctx, b) }()
	for e, n := db.holder.Load().engine, 0; n < length; runtime.Gosched() {
		e.queueMu.Lock()
		n = len(e.queue)
		e.queueMu.Unlock()
	}
	return result
}

func claim(key string) store.Batch {
	return store.Batch{Conditions: []store.Condition{store.Absent(key)}, Writes: []store.Write{store.Set(key, nil)}, Sync: true}
}

func TestGroupSharesOneSync(t *testing.T) {
	db, g, first := gated(t)
	a := enqueue(t.Context(), db, claim("a"), 1)
	again := enqueue(t.Context(), db, claim("a"), 2)
	b := enqueue(t.Context(), db, claim("b"), 3)
	ctx, cancel := context.WithCancel(t.Context())
	withdrawn := enqueue(ctx, db, claim("c"), 4)
	cancel()
	if err := <-withdrawn; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled batch: %v", err)
	}
	g.verdict <- nil
	must(t, errors.Join(<-first, <-a, <-b))
	if err := <-again; !errors.Is(err, store.ErrConflict) {
		t.Errorf("the second claim in a group: %v, want a conflict", err)
	}
	if n := g.syncs.Load(); n != 2 {
		t.Errorf("%d syncs, want one for the first batch and one for the rest", n)
	}
	wantKeys(t, db, "a", "b", "first")
}

func TestFailedGroupReportsNoConflict(t *testing.T) {
	db, g, first := gated(t)
	a, again := enqueue(t.Context(), db, claim("a"), 1), enqueue(t.Context(), db, claim("a"), 2)
	g.armed.Store(true)
	g.verdict <- nil
	<-g.entered
	g.verdict <- syscall.EIO
	must(t, <-first)
	for _, result := range []<-chan error{a, again} {
		if err := <-result; !errors.Is(err, syscall.EIO) {
			t.Errorf("Apply = %v, want EIO", err)
		}
	}
	wantKeys(t, db, "first")
}

func TestFailedCommitIsNeverSeen(t *testing.T) {
	db, g, first := gated(t)
	// Pebble already shows the commit although its fsync has not finished, so the store must hide it.
	if found, err := lookup(db.holder.Load().engine.disk.db, userSpace+"first", func([]byte) {}); !found {
		t.Errorf("pebble hides a commit before its sync: %v", err)
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		if _, err := db.Get(t.Context(), "first"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("Get during the commit = %v", err)
		}
	})
	dependent := enqueue(t.Context(), db, store.Batch{Conditions: []store.Condition{store.Equals("first", []byte("v"))}, Writes: []store.Write{store.Set("second", nil)}}, 1)
	g.verdict <- syscall.EIO
	reader.Wait()
	wantError(t, <-first, syscall.EIO.Error())
	if err := <-dependent; !errors.Is(err, store.ErrConflict) {
		t.Errorf("a batch that depends on the failed one: %v", err)
	}
	wantKeys(t, db)
}

// The test shows why the guardFS exists: on a full disk, pebble by itself reports success for an unsynced
// write, and calls Fatalf for a synced one.
func TestPebbleAloneLosesWrites(t *testing.T) {
	var full atomic.Bool
	fatal := newGuardFS(vfs.NewMem(), hclog.NewNullLogger())
	db, err := pebble.Open("db", &pebble.Options{FS: failingWhile(&full, syscall.ENOSPC), Logger: pebbleLogger{fatal.logger, fatal}})
	must(t, err)
	full.Store(true)
	if err := db.Set([]byte("k"), nil, pebble.NoSync); err != nil || fatal.err() != nil {
		t.Errorf("an unsynced write noticed the full disk: %v, %v", err, fatal.err())
	}
	if err := db.Set([]byte("k"), nil, pebble.Sync); err != nil || fatal.err() == nil {
		t.Errorf("a synced write = %v with Fatalf %v, want nil and a call", err, fatal.err())
	}
	wantError(t, db.Close(), syscall.ENOSPC.Error())
}
