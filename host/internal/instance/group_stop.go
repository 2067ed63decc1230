package instance

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/failure"
)

const (
	// maxIdle is how long a process that is not a package's last one may go without a call.
	maxIdle = 2 * time.Minute
	// maxClientIdle is the same for a client's process, which may hold a person's work, such as an open page.
	maxClientIdle = 15 * time.Minute
	// maxLost bounds the losses that a group remembers for callers who may never come back.
	maxLost = 1 << 14
)

func (k slotKey) maxIdle() time.Duration {
	if k.client != "" && k.isolation == "" {
		return maxClientIdle
	}
	return maxIdle
}

// stop takes an instance out of the group, and ends its processes in the background. The caller holds g.mu.
func (g *Group) stop(s *slot) {
	if g.slots[s.key] != s {
		return
	}
	delete(g.slots, s.key)
	s.expiry.Stop()
	g.stopping[s] = true
	g.tasks.Go(func() {
		s.Close()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.stopping, s)
		g.wake()
	})
}

// stopIdlest stops the instance that has been idle longest, if any is idle. The caller holds g.mu.
func (g *Group) stopIdlest() {
	var idlest *slot
	for _, s := range g.slots {
		// The key of a waiting call may have just got its instance, which that call is about to use.
		if s.calls == 0 && g.waiting[s.key] == 0 && (idlest == nil || s.idleSince.Before(idlest.idleSince)) {
			idlest = s
		}
	}
	if idlest != nil {
		g.rememberLoss(idlest.key, fmt.Sprintf("others needed its place (limits.processes is %d)", g.limit))
		g.stop(idlest)
	}
}

// expire stops an instance that has long been idle. A lone client keeps its process, just as if it had started the
// server itself. So does a client that has subscribed to a resource.
func (g *Group) expire(s *slot) {
	g.mu.Lock()
	defer g.mu.Unlock()
	limit, proc := s.key.maxIdle(), s.bound()
	switch {
	case g.slots[s.key] != s || s.lasting || s.calls > 0 || time.Since(s.idleSince) < limit:
	case limit == maxClientIdle && (!g.servesOthersThan(s.key.client) || proc != nil && proc.Subscribed()):
		s.expiry.Reset(limit)
	default:
		g.rememberLoss(s.key, fmt.Sprintf("it had no call for %.0f minutes", limit.Minutes()))
		g.stop(s)
	}
}

func (g *Group) servesOthersThan(client string) bool {
	for key := range g.slots {
		if key.client != "" && key.client != client {
			return true
		}
	}
	return false
}

// Dismiss stops the processes of a client that has left. It does not wait.
func (g *Group) Dismiss(client string) {
	if client == "" {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for key, s := range g.slots {
		if key.client == client {
			g.stop(s)
		}
	}
	maps.DeleteFunc(g.lost, func(key slotKey, _ string) bool { return key.client == client })
}

// finish stops an instance even if it has calls in flight, and waits until it has stopped.
func (g *Group) finish(s *slot) {
	g.mu.Lock()
	g.stop(s)
	delete(g.lost, s.key)
	g.mu.Unlock()
	s.Close()
}

// Evict kills every process at once, and fails their calls with reason. Later calls start new processes.
func (g *Group) Evict(reason error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cancelMount != nil {
		g.cancelMount(reason)
	}
	for key, s := range g.slots {
		s.evict(reason)
		g.rememberLoss(key, "the composition changed")
	}
	for s := range g.stopping {
		s.evict(reason)
	}
}

// Close stops every instance. It is bounded and idempotent.
func (g *Group) Close() { g.close(failure.ErrStopped) }

func (g *Group) close(cause error) {
	g.mu.Lock()
	for _, s := range g.slots {
		g.stop(s)
	}
	g.end(cause)
	g.mu.Unlock()
	g.tasks.Wait()
}

// rememberLoss keeps, for the next result of key, why its server's process was stopped. A plugin is written to be
// restarted, so its callers are not told. The caller holds g.mu.
func (g *Group) rememberLoss(key slotKey, why string) {
	if !g.opaque || key.spare {
		return
	}
	for old := range g.lost {
		if len(g.lost) < maxLost {
			break
		}
		delete(g.lost, old)
	}
	g.lost[key] = why
}

// noteLoss adds a note to the result of call, if the callers of s have yet to hear that their server was restarted.
func (g *Group) noteLoss(s *slot, call *binding.Call) {
	g.mu.Lock()
	why := cmp.Or(s.takeNews(), g.lost[s.key])
	delete(g.lost, s.key)
	g.mu.Unlock()
	if why != "" {
		call.AddNote(fmt.Sprintf("frockhost: the server %s was restarted, because %s. Whatever it held only in memory is gone.",
			g.spec.Package.Manifest.ID, why))
	}
}
