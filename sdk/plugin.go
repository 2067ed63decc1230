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

	"github.com/frockhost/frockhost/internal/guest"
)

// A Plugin is a set of tools and hooks. Set it up on one goroutine, before [Plugin.Serve].
type Plugin guest.Plugin

// New returns a plugin with no tools or hooks. The id and version must be those in its manifest.
func New(id, version string) *Plugin {
	return (*Plugin)(guest.New(id, version))
}

// OnStart sets a function that runs once in each process, before any tool or hook. It is the place
// to read [Config] and prepare what handlers share. An error fails the mount, and so `frockhost
// verify`. Bindings do not work here, since no call is in flight.
func (p *Plugin) OnStart(f func(ctx context.Context) error) {
	(*guest.Plugin)(p).OnStart(f)
}

// SetCores lets the plugin's goroutines run on n cores at once. The default of one answers soonest
// unless handlers compute for long.
func (p *Plugin) SetCores(n int) {
	if n < 1 {
		panic(fmt.Sprintf("sdk: SetCores(%d): need at least one", n))
	}
	(*guest.Plugin)(p).SetCores(n)
}

// Serve answers the host's requests until the host closes the connection. If no host started the program,
// Serve says so and exits.
func (p *Plugin) Serve() {
	(*guest.Plugin)(p).Serve()
}
