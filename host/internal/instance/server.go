package instance

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/mcpclient"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/manifest"
)

// Drifted is why a withdrawn tool of a server may not be called.
const Drifted = "it has been withdrawn, because its server no longer describes it as it was pinned"

// A Server is how to start an MCP server, and which of its tools are withdrawn. A tool that any of
// its processes has changed stays withdrawn from all, even if it changes back. It is safe for
// concurrent use.
type Server struct {
	// Program checks the artifact against its pin, and says how to run it under the grants that are
	// then in force. It is called for every start.
	Program func(binding.Isolation) (program.Spec, error)
	// OnWithdrawal is told once of each tool that is withdrawn. It may be nil.
	OnWithdrawal func(*MountError)

	withdrawn sync.Map // by tool name
}

// Withdrawn says why a tool may not be called, or returns "".
func (s *Server) Withdrawn(tool string) string {
	if _, ok := s.withdrawn.Load(tool); ok {
		return Drifted
	}
	return ""
}

// startServer takes a server through the phases before health.
func (s *Spec) startServer(ctx context.Context) (running, *MountError) {
	var isolation binding.Isolation
	if s.callers != nil {
		isolation = s.callers.isolation
	}
	spec, err := s.Server.Program(isolation)
	if err == nil {
		err = program.Check(spec)
	}
	if err != nil {
		return nil, unresolved(err)
	}
	spec.Log = s.logUse
	if s.callers != nil {
		spec.InFlight = s.callers.count
	}

	ctx, cancel := lifetime.WithTimeout(ctx, phaseTimeout, errPhaseTimeout)
	defer cancel()
	server, err := mcpclient.Start(ctx, spec, mcpclient.Pin{Manifest: s.Package.Manifest, Relisted: s.review, Withdrawn: s.Server.Withdrawn})
	if err != nil {
		return nil, unmounted(err)
	}
	return server, nil
}

// review withdraws each declared tool that listed lacks or describes otherwise. Tools that are not
// declared were never registered, so they need nothing.
func (s *Spec) review(listed []manifest.Tool) {
	for _, declared := range s.Package.Manifest.Tools {
		now := slices.DeleteFunc(slices.Clone(listed), func(t manifest.Tool) bool { return t.Name != declared.Name })
		pinned := manifest.Manifest{Tools: []manifest.Tool{declared}}
		faults := s.compare(&pinned, &manifest.Report{Tools: now})
		if len(faults) == 0 {
			continue
		}
		if _, known := s.Server.withdrawn.LoadOrStore(declared.Name, true); known || s.Server.OnWithdrawal == nil {
			continue
		}
		failure := failed(PhaseHealth, fmt.Sprintf("tool %s changed after mounting, and is withdrawn", declared.Name),
			append(faults[0].Diagnostics, s.remedy())...)
		if s.Mask != nil {
			failure = failure.masked(s.Mask)
		}
		s.Server.OnWithdrawal(failure)
	}
}

// under returns the spec of an instance whose callers have an isolation. Only a server's differs.
func (s *Spec) under(isolation binding.Isolation) *Spec {
	if s.Server == nil {
		return s
	}
	spec := *s
	spec.callers = &callers{isolation: isolation}
	return &spec
}

// logUse records a use of the proxy. A connection does not say which call it is for, so it goes to
// each that is in flight, and with none to the host's own log.
func (s *Spec) logUse(ctx context.Context, use journal.BindingUsed) error {
	var calls []*binding.Call
	if s.callers != nil {
		calls = s.callers.all()
	}
	for _, call := range calls {
		if use.CallID = call.ID; use.Effect {
			call.AddEffect(use.Operation + " " + use.Target)
		}
		call.Run.Log(use)
	}
	for _, call := range calls {
		if err := call.Depart(ctx); err != nil {
			return err
		}
	}
	switch {
	case len(calls) > 0:
	case use.Refused != "":
		s.Logger.Warn("a connection was refused", "target", use.Target, "reason", use.Refused)
	default:
		s.Logger.Info("a connection was made outside a call", "target", use.Target)
	}
	return nil
}

// callers are the calls in flight to one instance of a server.
type callers struct {
	isolation binding.Isolation

	mu    sync.Mutex
	calls []*binding.Call
}

func (c *callers) enter(call *binding.Call) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.Index(c.calls, call)
		c.calls = slices.Delete(c.calls, i, i+1)
	}
}

func (c *callers) all() []*binding.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

func (c *callers) count() int { return len(c.all()) }
