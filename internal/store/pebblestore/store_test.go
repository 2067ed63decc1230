package pebblestore

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/storetest"
)

const (
	// childEnv, if set, makes the test binary a child process. The value "detached" gives its DB Options.Detach.
	childEnv = "STORE_TEST_CHILD"
	// counterTimeout is the Options.Timeout of a detached child.
	counterTimeout = 2 * time.Second
)

// runChild is the main function of the child processes that tests start. If counter names a key, the child
// increments that key for as long as it lives, and prints each acknowledged value and whether it is the
// holder. Otherwise it reads keys from stdin, writes each, and prints the write's error.
func runChild(dir, counter string) error {
	ctx := context.Background()
	var opts Options
	if os.Getenv(childEnv) == "detached" {
		opts = Options{Detach: true, Timeout: counterTimeout}
	}
	db, err := Open(dir, opts)
	if err != nil {
		return err
	}
	defer db.Close()
	for i := 0; counter != ""; i++ {
		n, err := increment(ctx, db, counter, i%8 == 0)
		if err != nil {
			return err
		}
		fmt.Println(n, db.holder.Load() != nil)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(db.Apply(ctx, put(lines.Text(), strings.Repeat("v", 1000))))
	}
	return nil
}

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

var (
	must, wantError, wantKeys = storetest.Must, storetest.WantError, storetest.WantKeys
	put, increment            = storetest.Put, storetest.Increment
)

func open(tb testing.TB, dir string, opts Options) *DB {
	tb.Helper()
	db, err := Open(dir, opts)
	must(tb, err)
	tb.Cleanup(func() { must(tb, db.Close()) })
	return db
}

// pair opens two DBs on a new store. The first is the holder, and the second sends its requests over the
// socket.
func pair(tb testing.TB, dir string, opts Options) (holder, client *DB) {
	tb.Helper()
	holder = open(tb, dir, opts)
	must(tb, holder.Apply(tb.Context(), store.Batch{}))
	return holder, open(tb, dir, opts)
}

func synced(b store.Batch) store.Batch {
	b.Sync = true
	return b
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (first, second storetest.Client) {
		root := t.TempDir()
		t.Cleanup(func() {
			// Whatever a lock's name, its file is in the state folder, and its owner removes it. Windows
			// cannot remove a file that is open.
			outside, _ := os.ReadDir(root)
			left, _ := filepath.Glob(filepath.Join(root, "state", "locks", "[^.]*"))
			if len(outside) != 1 || len(left) > 0 && runtime.GOOS != "windows" {
				t.Errorf("the state folder's parent holds %v, and the lock files %q are left", outside, left)
			}
		})
		return pair(t, filepath.Join(root, "state"), Options{FS: vfs.NewMem()})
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
