package host

import "github.com/frockhost/frockhost/internal/store/pebblestore"

// A Status says in one word whether a [Host] serves calls.
type Status string

// The statuses. New runs begin under the first three.
const (
	StatusOK       Status = "ok"
	StatusDegraded Status = "degraded" // it serves, but [Host.Problem] is not empty
	StatusImpaired Status = "impaired" // its store does not work, so calls with effects fail
	StatusDown     Status = "down"     // nothing is mounted, or the host is closed
	StatusDraining Status = "draining" // see [Host.Drain]
)

// Health is a host's state at one moment.
type Health struct {
	Status Status `json:"status"`
	// GenerationID is that of the current generation, if there is one.
	GenerationID string `json:"generationId,omitempty"`
	// Store is set with [StatusImpaired].
	Store StoreProblem `json:"store,omitzero"`
}

// A StoreProblem says why the database of a state folder does not work. It is zero if that does.
type StoreProblem struct {
	// Kind is "full", "damaged", "read-only", "stalled", or "failing" for any other. Later releases may add kinds.
	Kind string `json:"kind"`
	// Message gives the cause and the remedy.
	Message string `json:"message"`
}

// Probe tries the database with a write, at most once a second, and waits a few seconds at most. It
// knows of a damaged table once any process has read that part of it, as [State.Check] does.
func (s *State) Probe() StoreProblem {
	err := s.db.Probe()
	if err == nil {
		return StoreProblem{}
	}
	return StoreProblem{Kind: string(pebblestore.TroubleOf(err)), Message: err.Error()}
}

// Health probes the store, as [State.Probe] does, if the host is serving. It asks no package anything:
// one that has crashed is restarted by its next call.
func (h *Host) Health() Health {
	if health := h.ownHealth(); health.Status == StatusDown || health.Status == StatusDraining {
		return health
	}
	problem := h.site.state.Probe()
	health := h.ownHealth() // the probe may have taken seconds
	if problem != (StoreProblem{}) && health.Status != StatusDown && health.Status != StatusDraining {
		health.Status, health.Store = StatusImpaired, problem
	}
	return health
}

// Draining reports whether the host's status is [StatusDraining], without probing the store.
func (h *Host) Draining() bool { return h.ownHealth().Status == StatusDraining }

// ownHealth returns the health that the host would have with a store that works.
func (h *Host) ownHealth() Health {
	degraded := h.Problem() != ""
	h.mu.Lock()
	defer h.mu.Unlock()
	health := Health{Status: StatusOK}
	if h.gen != nil {
		health.GenerationID = string(h.gen.plan.ID)
	}
	switch {
	case h.life.Err() != nil:
		health.Status = StatusDown
	case h.drained != nil:
		health.Status = StatusDraining
	case h.gen == nil:
		health.Status = StatusDown
	case degraded:
		health.Status = StatusDegraded
	}
	return health
}
