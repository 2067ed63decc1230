package binding

import (
	"slices"

	"github.com/frockhost/frockhost/host/internal/advice"
)

func (s *Set) adviser() *advice.Adviser {
	a := &advice.Adviser{File: s.file.Load(), StateDir: s.env.StateDir, Private: s.env.Private, Mask: s.env.Masker().Mask, Record: s.env.Refusals}
	return a.For(s.env.Package)
}

// noteRefusal keeps what a refused request was for, both for its call's error and for doctor. A speculative call is
// left out, since the model may never make it.
func (s *Set) noteRefusal(use *Use) {
	if use.Call == nil || use.Call.Trace != nil || use.wanted == nil {
		return
	}
	refusal, ok := use.wanted(s.env, use)
	if !ok {
		return
	}
	refusal.Binding = true
	added := use.Call.addRefusal(refusal)
	if added {
		s.adviser().Remember([]advice.Refusal{refusal})
	}
}

// addRefusal reports whether the refusal is new to the call, and there was room for it.
func (c *Call) addRefusal(r advice.Refusal) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.refusals) == advice.MaxInError || slices.Contains(c.refusals, r) {
		return false
	}
	c.refusals = append(c.refusals, r)
	return true
}

// Advice returns the lines that would grant what the bindings have refused in a call of their package, or "".
func (s *Set) Advice(c *Call) string {
	c.mu.Lock()
	refusals := slices.Clone(c.refusals)
	c.mu.Unlock()
	return s.adviser().Advise(refusals).Text(false)
}
