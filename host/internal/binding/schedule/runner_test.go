package schedule

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/internal/wire"
)

// An outside is a wrapper that runs a real store's operations outside the test's synctest bubble, since the
// store's sockets and timers cannot live inside one.
type outside struct {
	db   *pebblestore.DB
	jobs chan func()
}

func (o outside) do(f func(context.Context)) {
	// The wait uses a mutex, which synctest does not count as idle, so that the fake clock stands still while
	// the store works.
	var done sync.Mutex
	done.Lock()
	o.jobs <- func() {
		defer done.Unlock()
		f(context.Background())
	}
	done.Lock()
	defer done.Unlock()
}

func (o outside) Get(_ context.Context, key string) (value []byte, err error) {
	o.do(func(ctx context.Context) { value, err = o.db.Get(ctx, key) })
	return value, err
}

func (o outside) Scan(_ context.Context, r store.Range) (page []store.Entry, err error) {
	o.do(func(ctx context.Context) { page, err = o.db.Scan(ctx, r) })
	return page, err
}

func (o outside) Apply(_ context.Context, b store.Batch) (err error) {
	o.do(func(ctx context.Context) { err = o.db.Apply(ctx, b) })
	return err
}

// A rig runs schedule runners on one store with a fake clock, which starts at midnight.
type rig struct {
	t     *testing.T
	db    store.Store
	start time.Time

	mu sync.Mutex
	// fired lists the calls that were made, each as ID@TIME.
	fired []string
}

func withRig(t *testing.T, test func(*rig)) {
	db, err := pebblestore.Open(t.TempDir(), pebblestore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	o := outside{db, make(chan func())}
	defer close(o.jobs)
	go func() {
		for job := range o.jobs {
			job()
		}
	}()
	synctest.Test(t, func(t *testing.T) { test(&rig{t: t, db: o, start: time.Now()}) })
}

func (r *rig) add(id string, timing Timing) {
	r.t.Helper()
	if err := add(r.t.Context(), r.db, Entry{ID: id, Timing: timing}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) fire(_ context.Context, e Entry, claim func() error) error {
	if err := claim(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fired = append(r.fired, e.ID+"@"+time.Since(r.start).Truncate(time.Second).String())
	return nil
}

// run keeps the given number of runners going for the duration d.
func (r *rig) run(runners int, d time.Duration, fire FireFunc) {
	ctx, cancel := context.WithTimeout(r.t.Context(), d)
	defer cancel()
	var wg sync.WaitGroup
	for range runners {
		wg.Go(func() {
			if err := (&Runner{Store: r.db, Runs: func(Owner) bool { return true }, Fire: fire, Logger: hclog.NewNullLogger()}).Run(ctx); err != nil {
				r.t.Error(err)
			}
		})
	}
	wg.Wait()
}

func (r *rig) want(fired ...string) {
	r.t.Helper()
	if !slices.Equal(r.fired, fired) {
		r.t.Errorf("fired %v, want %v", r.fired, fired)
	}
	r.fired = nil
}

func TestEachOccurrenceFiresOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("once", Timing{Next: r.start.Add(10 * time.Second)})
		r.add("every", Timing{Next: r.start.Add(20 * time.Second), Every: time.Minute})
		r.add("cron", Timing{Next: r.start.Add(time.Minute), Cron: "* * * * *"})
		time.AfterFunc(30*time.Second, func() { r.add("late", Timing{Next: time.Now()}) })
		r.run(4, 130*time.Second, r.fire)
		r.want("once@10s", "every@20s", "late@30s", "cron@1m0s", "every@1m20s", "cron@2m0s")
	})
}

func TestMissedOccurrencesFireOnce(t *testing.T) {
	for want, timing := range map[string]Timing{"a@5h0m20s": {Every: time.Minute}, "a@5h1m0s": {Cron: "* * * * *"}} {
		withRig(t, func(r *rig) {
			timing.Next = r.start.Add(20 * time.Second)
			r.add("a", timing)
			time.Sleep(5*time.Hour + 5*time.Second)
			r.run(2, time.Minute, r.fire)
			r.want("a@5h0m5s", want)
		})
	}
}

func TestACancelledScheduleDoesNotFire(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", Timing{Next: r.start, Every: time.Minute})
		time.AfterFunc(30*time.Second, func() {
			if err := Cancel(r.t.Context(), r.db, "a"); err != nil {
				t.Error(err)
			}
		})
		r.run(1, 2*time.Minute, r.fire)
		r.want("a@0s")
	})
}

func TestAHostThatIsNotReadyLosesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", Timing{Next: r.start})
		tries := 0
		r.run(1, time.Minute, func(ctx context.Context, e Entry, claim func() error) error {
			tries++
			if tries < 3 {
				return errors.New("nothing is served")
			}
			return r.fire(ctx, e, claim)
		})
		r.want("a@10s")
	})
}

func TestASlowCallDelaysOnlyItself(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("slow", Timing{Next: r.start, Every: time.Minute})
		r.add("other", Timing{Next: r.start.Add(time.Second)})
		r.run(1, 3*time.Minute, func(ctx context.Context, e Entry, claim func() error) error {
			defer time.Sleep(150 * time.Second)
			return r.fire(ctx, e, claim)
		})
		r.want("slow@0s", "other@1s", "slow@2m30s")
	})
}

func TestTheCountIsBounded(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range maxPerOwner - 3 {
			r.add(strconv.Itoa(i), Timing{})
		}
		var (
			added atomic.Int64
			wg    sync.WaitGroup
		)
		for _, id := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
			wg.Go(func() {
				if err := add(r.t.Context(), r.db, Entry{ID: id}); err == nil {
					added.Add(1)
				} else if wire.CodeOf(err) != wire.CodeDenied {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if err := add(r.t.Context(), r.db, Entry{ID: "a", Owner: Owner{PackageID: "other"}}); err != nil || added.Load() != 3 {
			t.Errorf("%d were added, want 3; another package's: %v", added.Load(), err)
		}
	})
}
