package host

import (
	"context"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/statedir"
)

// Options configure a host. The zero value, or nil, is silent and confines every package.
type Options struct {
	// StateDir holds built packages and the database. The default is .frockhost beside the composition.
	StateDir string
	Sandbox  Sandbox
	// Dev makes [Open] run the sources as they are, and not the lock.
	Dev bool
	// FallBack makes [Open] and [Host.Reload] go on when a package fails, with its last known good code
	// or else without it. [Host.Problem] then says so. A package whose hooks block is never left out.
	FallBack bool
	// SecretFiles hold secrets of the embedding program. They are hidden and masked as a composition's are.
	SecretFiles []string
	// Providers are the model providers that a composition may name, such as anthropic.New under "anthropic".
	Providers map[string]model.Factory
	// Bundler makes the artifact of the js package in the folder dir: one script, the same on every
	// platform. Without it, such a package runs only from what the state folder already holds.
	Bundler func(ctx context.Context, dir, entry string) ([]byte, composition.Build, error)
	// Logger gets the host's log and the packages' output.
	Logger hclog.Logger
	// Progress is told of slow work, such as a build, as it begins.
	Progress func(message string)
	// Warn gets the warnings of a [Host], one at a time. [Lock] and [Verify] put theirs in their reports.
	Warn func(Warning)
	// Trace is told of a [Host]'s calls, hook failures and restarts.
	Trace Trace
}

func (o *Options) withDefaults(file string) Options {
	var out Options
	if o != nil {
		out = *o
	}
	if out.StateDir == "" {
		out.StateDir = filepath.Join(filepath.Dir(file), statedir.DefaultName)
	}
	if abs, err := filepath.Abs(out.StateDir); err == nil {
		out.StateDir = abs
	}
	if out.Logger == nil {
		out.Logger = hclog.NewNullLogger()
	}
	if out.Warn == nil {
		out.Warn = func(Warning) {}
	}
	return out
}
