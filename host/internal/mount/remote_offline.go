package mount

import (
	"context"
	"errors"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/manifest"
)

var errOffline = errors.New("the host is offline, so it reaches no remote server")

// An offlineServer stands in for a remote server under Options.Offline. It mounts at once with the tools of its
// manifest, so that the rest of the composition can be judged, and fails every call. It is its own processes.
type offlineServer struct{}

func (offlineServer) Start(_ context.Context, spec *instance.Spec, _ *instance.Callers) (instance.Process, failure.List) {
	return nil, spec.Subject().FailedWith(failure.Mount, errOffline)
}

func (offlineServer) Recheck(*instance.Spec, *manifest.Report) failure.List { return nil }

func (offlineServer) Opaque() bool { return true }

func (s offlineServer) serve(context.Context, *instance.Spec, *binding.Set, packageWatcher) (processes, failure.List) {
	return s, nil
}

func (offlineServer) Call(context.Context, instance.Request) error {
	return &failure.CallError{Reason: failure.Refused, Err: errOffline}
}

func (offlineServer) Close() {}

// IsOffline reports whether a tool belongs to a remote server that Options.Offline keeps the host from reaching.
func (g *Generation) IsOffline(tool string) bool {
	t := g.served[tool]
	return t != nil && g.env.Offline && t.pkg.Manifest.Runtime.IsRemote()
}
