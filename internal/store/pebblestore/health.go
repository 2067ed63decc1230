package pebblestore

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

const (
	// A probe's result is reused for probeLife, so that frequent health checks cause no extra writes.
	probeLife = time.Second
	probeKey  = "probe"
	// probeSize is too large for the unused end of a disk block, so a full disk refuses the probe's write.
	probeSize = 4 << 10
)

// A monitor lets all callers of Probe at about the same time share one test write.
type monitor struct {
	mu     sync.Mutex
	latest *probe
}

// A probe is one test of the store's health. The probe's goroutine sets err and ended, and then closes done.
type probe struct {
	giveUp time.Time
	done   chan struct{}
	err    error
	ended  time.Time
}

// Probe tests the store's health. It returns nil if the files hold every acknowledged commit, no table is
// known to be damaged, and a test write reaches the disk in time. Otherwise [TroubleOf] classifies the error.
// The answer is the same in the holder and in any other process. Probe waits for at most half of
// Options.Timeout, even if the disk never answers.
func (db *DB) Probe() error {
	p := db.monitor.current(db)
	select {
	case <-p.done:
	case <-time.After(time.Until(p.giveUp)):
	}
	if p.hasEnded() {
		return p.err
	}
	return fmt.Errorf("store %q does not finish a write (%w): look at its disk", db.dataDir(), context.DeadlineExceeded)
}

// current returns the probe that is running or whose result is still fresh. If there is none, current starts
// one.
func (m *monitor) current(db *DB) *probe {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.latest; p != nil && (!p.hasEnded() || time.Since(p.ended) < probeLife) {
		return p
	}
	// The test write times out before Probe stops waiting, because the write's error is the more useful one:
	// it can name the holder that does not answer.
	timeout := db.opts.Timeout
	p := &probe{giveUp: time.Now().Add(timeout / 2), done: make(chan struct{})}
	m.latest = p
	go func() {
		defer close(p.done)
		ctx, cancel := context.WithTimeout(context.Background(), timeout/3)
		defer cancel()
		p.err = db.try(ctx)
		p.ended = time.Now()
	}()
	return p
}

func (p *probe) hasEnded() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (db *DB) try(ctx context.Context) error {
	s, err := db.surveyLive(ctx, (*survey).verifyNoted)
	if err != nil {
		return err
	}
	if len(s.damage) > 0 {
		return damageError(s.damage[0], s.dir)
	}
	return db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(probeKey, make([]byte, probeSize)), store.Delete(probeKey)}, Sync: true})
}
