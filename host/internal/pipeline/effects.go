package pipeline

import (
	"strings"
	"sync/atomic"

	"github.com/frockhost/frockhost/internal/journal"
)

// An EffectClock moves whenever something that has effects begins or ends, in any run of a host. It is
// safe for concurrent use, and a nil one never moves.
type EffectClock struct{ ticks atomic.Uint64 }

func (c *EffectClock) tick() {
	if c != nil {
		c.ticks.Add(1)
	}
}

// Now returns a reading, which is of use only to compare with another.
func (c *EffectClock) Now() uint64 {
	if c == nil {
		return 0
	}
	return c.ticks.Load()
}

// noteEffect moves the clock for a use of a binding. Of a hook's, only those on the network count: a
// trace notices the others where they matter, and a hook that keeps records would void every claim.
func (s *scope) noteEffect(used journal.BindingUsed) {
	if used.Effect && (s.hook == nil || strings.HasPrefix(used.Operation, "http.") || strings.HasPrefix(used.Operation, "tcp.")) {
		s.owner.Effects.tick()
	}
}
