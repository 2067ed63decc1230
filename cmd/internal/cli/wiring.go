// Package cli holds what every frockhost command shares, so that a second program behaves like the first:
//
//   - the wiring, which hands the host the [Builtins], the [Providers], the bundler and the registry client
//     that package host does not link itself;
//   - the global flags, in [Settings], which become the host's options;
//   - the terminal. A [Stream] prints text that may come from a plugin so that neither a terminal nor a CI
//     runner takes it for a command, and a [Keyboard] reads what a person types.
package cli

import (
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/bundler"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/host/model/script"
	"github.com/frockhost/frockhost/host/registry"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/plugins/command"
	"github.com/frockhost/frockhost/plugins/fetch"
	"github.com/frockhost/frockhost/plugins/files"
	"github.com/frockhost/frockhost/plugins/js"
)

// Builtins are the packages and runtimes that are linked into the program. A command's main function
// passes them to [host.Main] before it does anything else.
var Builtins = []host.Builtin{
	{Manifest: files.Manifest, Main: files.Main},
	{Manifest: fetch.Manifest, Main: fetch.Main},
	{Manifest: command.Manifest, Main: command.Main},
	{Manifest: code.Manifest, Main: code.Main},
	{Runtime: manifest.RuntimeJS, Main: js.Main},
}

// Providers are the model APIs that a composition can name in agent.model.provider.
var Providers = map[string]model.Factory{
	"anthropic": anthropic.New,
	"openai":    openai.New,
	"script":    script.New,
}

// HostOptions returns fresh options for a host that logs, warns and reports progress on stderr.
// A command may add to them.
func (s *Settings) HostOptions(stderr *Stream) *host.Options {
	return &host.Options{
		StateDir:  s.StateDir,
		Sandbox:   s.sandbox,
		Providers: Providers,
		Bundler:   bundler.Build,
		Registry:  registry.New(nil),
		Offline:   s.Offline,
		Logger: hclog.New(&hclog.LoggerOptions{
			Name:   "frockhost",
			Level:  hclog.LevelFromString(s.logLevel.Value),
			Output: stderr,
		}),
		Progress: func(message string) { stderr.Linef("%s", message) },
		Warn:     func(w host.Warning) { stderr.Block(w.String()) },
	}
}
