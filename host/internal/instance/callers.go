package instance

import (
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
)

// Callers are those whom one instance of an opaque package serves. A [Starter] confines the process to
// their isolation, and attributes what the process does to their calls. It is safe for concurrent use.
type Callers struct {
	Isolation caller.Isolation

	mu     sync.Mutex
	client *caller.Client
	calls  []*binding.Call
}

// Client returns the one client that the instance serves. It is nil if clients share the instance, or if its runs
// have no client. It is also nil for the process that was mounted, until a client takes that process over.
func (c *Callers) Client() *caller.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.client
}

func (c *Callers) setClient(client *caller.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.client = client
}

// InFlight returns the calls that the instance is serving now.
func (c *Callers) InFlight() []*binding.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

func (c *Callers) add(call *binding.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
}

func (c *Callers) remove(call *binding.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.calls, call)
	c.calls = slices.Delete(c.calls, i, i+1)
}
