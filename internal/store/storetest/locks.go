package storetest

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/internal/store"
)

func wantHeld(t *testing.T, locks store.Locks, name string, want bool) {
	t.Helper()
	if held, err := locks.Held(t.Context(), name); held != want || err != nil {
		t.Fatalf("Held(%.20q) = %v, %v, want %v", name, held, err, want)
	}
	unlock, err := locks.Lock(t.Context(), name)
	if err == nil {
		unlock()
	}
	if errors.Is(err, store.ErrHeld) != want || !want && err != nil {
		t.Fatalf("Lock(%.20q) = %v, want ErrHeld: %v", name, err, want)
	}
}

func lockNamesAreText(t *testing.T, db, other Client) {
	for _, name := range []string{"", "a", "A", "../../out", "nul\x00", "CON", strings.Repeat("é", 5000)} {
		wantHeld(t, other.Locks(), name, false)
		unlock, err := db.Locks().Lock(t.Context(), name)
		Must(t, err)
		defer unlock()
		wantHeld(t, db.Locks(), name, true)
		wantHeld(t, other.Locks(), name, true)
	}
}

func unlockTwiceAndSweepSpareTheOwner(t *testing.T, db, other Client) {
	first, err := db.Locks().Lock(t.Context(), "s")
	Must(t, err)
	first()
	second, err := other.Locks().Lock(t.Context(), "s")
	Must(t, err)
	defer second()
	first()
	if n, err := db.Locks().Sweep(t.Context(), false); n != 0 || err != nil {
		t.Errorf("Sweep = %d, %v, though no owner has died", n, err)
	}
	wantHeld(t, db.Locks(), "s", true)
}

func lockHasOneOwnerAtATime(t *testing.T, db, other Client) {
	var owners, turns atomic.Int32
	var wg sync.WaitGroup
	for _, locks := range slices.Repeat([]store.Locks{db.Locks(), other.Locks()}, 2) {
		wg.Go(func() {
			for turns.Load() < 500 {
				unlock, err := locks.Lock(t.Context(), "s")
				if errors.Is(err, store.ErrHeld) {
					continue
				}
				if err != nil {
					t.Error(err)
					return
				}
				if owners.Add(1) != 1 {
					t.Error("two owners at once")
				}
				runtime.Gosched()
				turns.Add(1)
				owners.Add(-1)
				unlock()
			}
		})
	}
	wg.Wait()
}
