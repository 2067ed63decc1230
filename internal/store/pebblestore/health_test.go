package pebblestore

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// wantTrouble runs a fresh probe on each DB, and checks the trouble and the remedy that it reports. An empty
// want means that the probe must succeed.
func wantTrouble(t *testing.T, want Trouble, remedy string, processes ...*DB) {
	t.Helper()
	for i, db := range processes {
		db.monitor.latest = nil
		err := db.Probe()
		if want == "" {
			must(t, err)
		} else if err == nil || TroubleOf(err) != want || !strings.Contains(err.Error(), remedy) {
			t.Errorf("process %d: %s: %v; want %s and %q", i, TroubleOf(err), err, want, remedy)
		}
	}
}

func TestProbeNamesWhatTheDiskRefuses(t *testing.T) {
	for _, tc := range []struct {
		errno  syscall.Errno
		want   Trouble
		remedy string
	}{
		{syscall.ENOSPC, Full, "make room"},
		{syscall.EDQUOT, Full, "make room"},
		{syscall.EROFS, ReadOnly, "make it writable"},
		{syscall.EACCES, ReadOnly, "make it writable"},
		{syscall.EIO, Failing, "state check"},
	} {
		var refusing atomic.Bool
		holder, client := pair(t, t.TempDir(), Options{FS: failingWhile(&refusing, tc.errno)})
		wantTrouble(t, "", "", client, holder)
		refusing.Store(true)
		wantTrouble(t, tc.want, tc.remedy, client, holder)
		refusing.Store(false)
		wantTrouble(t, "", "", client, holder)
		wantKeys(t, client)
	}
}

func TestProbeAnswersWhileTheDiskDoesNot(t *testing.T) {
	var stalling atomic.Bool
	release := make(chan struct{})
	dir, files := t.TempDir(), faulty(vfs.NewMem(), func(op errorfs.Op) error {
		if isLogSync(op) && stalling.Load() {
			<-release
		}
		return nil
	})
	holder, client := pair(t, dir, Options{FS: files, Timeout: 300 * time.Millisecond})
	stalling.Store(true)
	wantTrouble(t, Stalled, "store", holder, client)
	close(release)
	wantTrouble(t, "", "", open(t, dir, Options{FS: files}))
}

func TestProbeKnowsOfDamageThatAnotherHasFound(t *testing.T) {
	s := newFixture(t)
	m := s.fillTables()
	name := m.named("*.sst")[0]
	s.restore(m.flipped(name, len(m[name])/2, 0))
	damage, err := s.open().Check(t.Context())
	if err != nil || len(damage) != 1 {
		t.Fatalf("Check = %v, %v", damage, err)
	}
	wantTrouble(t, Damaged, name, s.open(), s.open())
}

func TestProbeSeesALogGoFromUnderItsHolder(t *testing.T) {
	s := newFixture(t)
	holder := s.open()
	s.set(holder, "k", 10, true)
	must(t, s.files.Remove(s.files.PathJoin(s.dataDir(), s.image().newest("*.log"))))
	wantTrouble(t, Damaged, "state repair", holder, s.open())
}

func TestProbeIsSharedForAWhile(t *testing.T) {
	db, _ := pair(t, t.TempDir(), Options{FS: vfs.NewMem()})
	m := &db.monitor
	must(t, db.Probe())
	first := m.latest
	first.ended = time.Now().Add(time.Hour)
	if m.current(db) != first {
		t.Error("a result that still stands was not used")
	}
	first.ended = time.Now().Add(-probeLife)
	must(t, db.Probe())
	if m.latest == first {
		t.Error("an old result was used")
	}
}
