package store

import (
	"context"
	"sync"
	"time"
)

// patienceSteps is the number of timers that make up one timeout.
const patienceSteps = 15

// A patience is a timeout that stands still while this process is suspended.
// The clock runs on through Ctrl-Z, so with a plain timeout a command that is
// continued would give up on a request whose answer has long been waiting. A
// patience counts short timers instead, and a suspension of any length uses up
// only one of them.
type patience struct {
	step   time.Duration
	cancel context.CancelFunc

	mu    sync.Mutex
	timer *time.Timer
	due   time.Time // when the timer fires
	steps int       // those that follow the timer's
}

// withPatience returns a context that ends once this process has run for the
// timeout. The caller must stop the patience.
func withPatience(parent context.Context, timeout time.Duration) (context.Context, *patience) {
	ctx, cancel := context.WithCancel(parent)
	p := &patience{step: timeout / patienceSteps, steps: patienceSteps - 1, cancel: cancel}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due, p.timer = time.Now().Add(p.step), time.AfterFunc(p.step, p.advance)
	return ctx, p
}

func (p *patience) advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.steps == 0 {
		p.cancel()
		return
	}
	p.steps--
	p.due = time.Now().Add(p.step)
	p.timer.Reset(p.step)
}

// deadline returns when ctx, the patience's context, will end if this process
// is not suspended before then.
func (p *patience) deadline(ctx context.Context) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.due.Add(time.Duration(p.steps) * p.step)
	if callers, ok := ctx.Deadline(); ok && callers.Before(own) {
		return callers
	}
	return own
}

func (p *patience) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps = 0
	p.timer.Stop()
	p.cancel()
}
