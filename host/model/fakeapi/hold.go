package fakeapi

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// A Hold pauses the model part of the way through a reply. What the API keeps back, such as arguments that it sends
// only once they are whole, stays unsent during the pause.
type Hold struct {
	marker            string
	reached, released chan struct{}
	once              sync.Once
}

// HoldAfter makes the model pause once, when it has next written marker in its thinking, its text or the JSON of a
// call's arguments. The pause lasts until [Hold.Release], or until the client hangs up.
func (s *Server) HoldAfter(marker string) *Hold {
	h := &Hold{marker: marker, reached: make(chan struct{}), released: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = append(s.holds, h)
	return h
}

// Reached returns a channel that is closed when the pause begins.
func (h *Hold) Reached() <-chan struct{} { return h.reached }

// Release lets the model go on. It may be called more than once, and before the pause begins.
func (h *Hold) Release() { h.once.Do(func() { close(h.released) }) }

func (h *Hold) wait(ctx context.Context) {
	close(h.reached)
	select {
	case <-h.released:
	case <-ctx.Done():
	}
}

// takeHold removes and returns the oldest hold, if its marker ends within more, which follows written. It also returns
// how many bytes of more come before the pause.
func (s *Server) takeHold(written, more string) (*Hold, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holds) == 0 {
		return nil, len(more)
	}
	h := s.holds[0]
	tail := written[len(written)-min(len(written), max(len(h.marker)-1, 0)):]
	at := strings.Index(tail+more, h.marker)
	if at < 0 {
		return nil, len(more)
	}
	s.holds = slices.Delete(s.holds, 0, 1)
	return h, at + len(h.marker) - len(tail)
}
