package host

// A Status says in one word whether a [Host] serves calls.
type Status string

// The statuses. New runs begin under the first two.
const (
	StatusOK       Status = "ok"
	StatusDegraded Status = "degraded" // it serves, but [Host.Problem] is not empty
	StatusDown     Status = "down"     // nothing is mounted, or the host is closed
	StatusDraining Status = "draining" // see [Host.Drain]
)

// Health is a host's state at one moment.
type Health struct {
	Status Status `json:"status"`
	// GenerationID is that of the current generation, if there is one.
	GenerationID string `json:"generationId,omitempty"`
}

// Health asks no package anything: one that has crashed is restarted by its next call.
func (h *Host) Health() Health {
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
