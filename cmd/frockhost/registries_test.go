//go:build unix

package main

import (
	"testing"

	"github.com/frockhost/frockhost/internal/install/installtest"
)

// startRegistries starts the registries that the pages install from. npm's has the real servers that CI installs. Both
// have versions 1.0.0 and 1.1.0 of a small server, example-greeter, whose second version adds the tool goodbye to hello.
func startRegistries(t *testing.T) *installtest.Registry {
	t.Helper()
	r := installtest.Start(t, "npm", "uv", "python3")
	r.PublishInstalled(installedServers(t))
	const name = "example-greeter"
	r.Publish(installtest.NodeServer(name, "1.0.0", "hello"), installtest.NodeServer(name, "1.1.0", "hello", "goodbye"))
	r.Upload(installtest.PythonServer(name, "1.0.0", "hello"), installtest.PythonServer(name, "1.1.0", "hello", "goodbye"))
	return r
}
