package pebblestore

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

const (
	// A probe's result stands for probeLife, so that asking often costs no more.
	probeLife = time.Second
	probeKey  = "probe"
	// probeSize is more than fits the rest of a disk's block, so a full disk refuses it.
	probeSize = 4 << 10
)

// A monitor shares one probe among all who ask at about the same time.
type monitor struct {
	mu     sync.Mutex
	latest *probe
}

// A probe is one try. Its goroutine sets err and ended, then closes done.
type probe struct {
	giveUp time.Time
	done   chan struct{}
	err    error
	ended  time.Time
}

// Probe returns nil if the store's files hold all that was acknowledged, no table
// is known to be damaged, and a write reaches the disk in good time. Otherwise
// [TroubleOf] classifies the error. Trying the store gives the same answer in the
// holder and in any other process. Probe waits for at most half of the store's
// timeout, even if the disk never answers.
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

// current returns the probe that is under way or still stands, or begins one.
func (m *monitor) current(db *DB) *probe {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.latest; p != nil && (!p.hasEnded() || time.Since(p.ended) < probeLife) {
		return p
	}
	// The probe's own deadline comes first, since its error can name a holder that does not answer.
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
		return s.damage[0].errorIn(s.dir)
	}
	return db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(probeKey, make([]byte, probeSize)), store.Delete(probeKey)}, Sync: true})
}
