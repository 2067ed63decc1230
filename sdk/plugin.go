// Package sdk is all that a frockhost plugin imports.
//
// A plugin is a program. Its main function makes a [Plugin], adds tools with [AddTool] and hooks
// with the On methods, and calls [Plugin.Serve]. The host runs it with no files, network or
// environment of its own: configuration, a logger and whatever it was granted come from the context
// that each handler receives.
//
// Handlers run concurrently. Their context is cancelled when the host gives up on the call, and a
// plugin that then keeps going for a second is replaced.
package sdk

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/frockhost/frockhost/internal/wire"
)

// A Plugin is a set of tools and hooks. Set it up on one goroutine, before [Plugin.Serve].
type Plugin struct {
	id, version string
	tools       []*tool
	hooks       map[string]hookFunc // by event
	start       func(context.Context) error
	cores       int
}

// New returns a plugin with no tools or hooks. The id and version must be those in its manifest.
func New(id, version string) *Plugin {
	return &Plugin{id: id, version: version, hooks: map[string]hookFunc{}, cores: 1}
}

// OnStart sets a function that runs once in each process, before any tool or hook. It is the place
// to read [Config] and prepare what handlers share. An error fails the mount, and so `frockhost
// verify`. Bindings do not work here, since no call is in flight.
func (p *Plugin) OnStart(f func(ctx context.Context) error) {
	if p.start != nil {
		panic("sdk: OnStart is already set")
	}
	p.start = f
}

// SetCores lets the plugin's goroutines run on n cores at once. The default of one answers soonest
// unless handlers compute for long.
func (p *Plugin) SetCores(n int) {
	if n < 1 {
		panic(fmt.Sprintf("sdk: SetCores(%d): need at least one", n))
	}
	p.cores = n
}

// Serve answers the host until it lets the plugin go. Run by anything but a host, the program says
// so and exits.
func (p *Plugin) Serve() {
	runtime.GOMAXPROCS(p.cores)
	wire.Serve(newServer(p, hostLogger(os.Stderr)).handle)
}
