// Package manage makes the changes to a project that must happen whole or not at all, such as adding a package. It
// prints nothing: progress and warnings go to the host's options, and the rest is returned.
//
// # The problem
//
// One command may install a server, log in, write a manifest, and then edit the lock and the composition. Any step
// can fail or be interrupted, and a project that is left half changed passes no check.
//
// # Invariants
//
//   - Each step that touches the disk goes through a [Change], which remembers how to take it back.
//   - The lock and the composition are written last, and together, by [host.Amend].
//   - A server is installed, tried and pinned in the state folder, where no package can write, and gets its own folder
//     only then. So even a killed process leaves no half-installed server.
//   - A project has one change at a time.
package manage

import (
	"fmt"
	"path/filepath"

	"github.com/frockhost/frockhost/host"
)

// A Project is a composition file, which need not exist yet, and the means to try its packages.
type Project struct {
	File    string
	Options *host.Options // Options must not be nil.
	// Login is for a remote server that asks for a login. Its Visit must be set if there may be one.
	Login host.LoginOptions
}

// serverFolder returns the folder that a server with this id is installed in.
func (p Project) serverFolder(id string) string {
	return filepath.Join(filepath.Dir(p.File), "servers", id)
}

// A UsageError is a mistake in a request, as opposed to a failure of the package.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }
