package host

// A Status says in one word whether a [Host] serves calls.
type Status string

// The statuses. New runs can begin under the first three.
const (
	StatusOK       Status = "ok"
	StatusDegraded Status = "degraded" // The host serves, but [Host.Problem] is not empty.
	StatusImpaired Status = "impaired" // The store does not work, so calls with effects fail.
	StatusDown     Status = "down"     // Nothing is mounted, or the host is closed.
	StatusDraining Status = "draining" // [Host.Drain] has been called.
)

// Health is a host's state at one moment.
type Health struct {
	Status Status `json:"status"`
	// GenerationID is the id of the generation that new runs get, if there is one.
	GenerationID string `json:"generationId,omitempty"`
	// Store says what is wrong with the store, if the status is [StatusImpaired].
	Store StoreProblem `json:"store,omitzero"`
}

// Health probes the store, as [State.Probe] does, if the host is serving. It asks no package anything,
// since a package that has crashed is restarted by its next call.
func (h *Host) Health() Health {
	if health := h.ownHealth(); health.Status == StatusDown || health.Status == StatusDraining {
		return health
	}
	problem := h.env.State.Probe()
	health := h.ownHealth() // The probe may have taken seconds, so the status is read again.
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
		health.GenerationID = string(h.gen.ID())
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
