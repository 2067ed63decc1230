package waterfall

import (
	"sync"
	"time"
)

const (
	tripAfter = 3
	coolDown  = 30 * time.Second
)

// A breaker bypasses a hook that keeps failing, so that a hung one does not cost its deadline on
// every event. After each cool-down, the breaker lets one event through to try the hook again.
type breaker struct {
	mu       sync.Mutex
	failures int
	crash    int // The last crash that was counted. One crash fails many calls, and counts once.
	until    time.Time
}

func (b *breaker) allow() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures < tripAfter {
		return true
	}
	now := time.Now()
	if now.Before(b.until) {
		return false
	}
	b.until = now.Add(coolDown)
	return true
}

func (b *breaker) tripped() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failures >= tripAfter
}

func (b *breaker) succeed() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures = 0
}

// fail counts a failure, and reports whether the hook is now bypassed. crash identifies the crash that caused the
// failure, or is 0.
func (b *breaker) fail(crash int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if crash != 0 && crash == b.crash {
		return false
	}
	if crash != 0 {
		b.crash = crash
	}
	b.failures++
	if b.failures < tripAfter {
		return false
	}
	b.until = time.Now().Add(coolDown)
	return true
}
