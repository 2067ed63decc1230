package pipeline

import (
	"strings"
	"sync/atomic"

	"github.com/frockhost/frockhost/internal/journal"
)

// An EffectClock moves whenever something that has effects begins or ends, in any run of a host. If two
// readings are equal, no such effect has begun or ended between them, which is how speculation knows that an early
// read is still good. It is safe for concurrent use.
type EffectClock struct{ ticks atomic.Uint64 }

func (c *EffectClock) tick() { c.ticks.Add(1) }

// Now returns a reading, which is of use only to compare with another.
func (c *EffectClock) Now() uint64 { return c.ticks.Load() }

// noteEffect moves the clock for a use of a binding that has effects. Of a hook's effects, only those on the
// network count. Otherwise a hook that keeps records would void every speculative result, and a
// [binding.Trace] notices changed files and stored values anyway.
func (s *scope) noteEffect(used journal.BindingUsed) {
	if used.Effect && (s.hook == nil || strings.HasPrefix(used.Operation, "http.") || strings.HasPrefix(used.Operation, "tcp.")) {
		s.owner.pipeline.Effects.tick()
	}
}
