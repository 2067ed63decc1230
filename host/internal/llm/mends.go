package llm

import (
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

// A Memory holds the mends that a session's requests have needed. The session's runs, their sub-agents and the model
// binding all share it, so that none is refused for what another has learnt. It is safe for concurrent use, and a
// nil Memory remembers nothing.
type Memory struct {
	// Record is called once with each new mend, to log it.
	Record func(journal.LLMMended)

	mu    sync.Mutex
	mends []journal.LLMMended
}

// Restore adds the mends that the session's log holds from earlier processes.
func (m *Memory) Restore(logged []journal.LLMMended) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mends = slices.Concat(logged, m.mends)
}

func (m *Memory) of(target string) model.Mends {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var mends model.Mends
	for _, e := range m.mends {
		if e.Target == target {
			mends = append(mends, e.RequestMend)
		}
	}
	return mends
}

// add remembers a mend, and reports whether it is new.
func (m *Memory) add(e journal.LLMMended) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.mends, e) {
		return false
	}
	m.mends = append(m.mends, e)
	return true
}

// Learn makes the session's later requests to the client's model carry these mends.
func (c *Client) Learn(mends ...model.Mend) {
	for _, mend := range mends {
		e := journal.LLMMended{RequestMend: mend, Target: c.Target}
		if c.Memory != nil && c.Memory.add(e) {
			e.Value = c.Mask(e.Value)
			c.Memory.Record(e)
		}
	}
}
