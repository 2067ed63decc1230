// Package view shows a granted folder to an existing program through FUSE, and applies the grant's rules to
// each operation.
//
// # The problem
//
// A grant's rules are about names, such as .env or frockhost.yaml, but a mount guards a file. A mount cannot
// guard a name that no file has yet, and it is lost when an editor saves by renaming a new file into place. A
// view is asked about every name at the moment of its use, so it needs nothing in the user's folder and leaves
// no moment unguarded.
//
// # Invariants
//
//   - Each path is opened beneath the view's root with no link followed. The kernel follows links for the
//     program, one name at a time, so the rules are applied to where a link leads.
//   - A file is changed only through a descriptor, and each change is checked against the name that the file
//     has then. So a file that is open for writing stops being writable as soon as it gets a protected name.
//   - A request is served with no capabilities, so a view opens no more than the program's user may.
//   - The kernel caches only that a folder exists, and a file's attributes for one tick of its clock. It caches
//     no content and no listing, so the program sees at once what others have written.
//
// Since no content is cached, the kernel refuses a shared mapping with ENODEV. Such a mapping could not be
// coherent with processes outside the view, and a database that relied on it would be corrupted.
//
// # Steps
//
//  1. The program's supervisor mounts the view in the program's own mount namespace, and hands the FUSE device
//     to the host. [View.Serve] answers on it from outside the program's reach (serve_linux.go).
//  2. For each request, the view drops its capabilities and opens the real file with O_PATH, so that the file
//     cannot be swapped for another (node_linux.go).
//  3. It asks the [protect.Set] whether the file's path may be read or changed.
//  4. Before a change of content it marks the file, so that a host will not load it as the composition.
//  5. It does the operation on the real file (file_linux.go, folder_linux.go and lock_linux.go).
package view

import (
	"context"
	"sync/atomic"

	"github.com/frockhost/frockhost/internal/protect"
)

// A View is a granted folder as one program sees it. [View.Serve] may be called only once for each View.
type View struct {
	// Root is the folder's absolute path, which is free of links.
	Root string
	// Rules holds the rules of every grant at or below Root.
	Rules protect.Set
	// Git, if set, tells which hidden files git tracks. Those files must not look deleted to the program.
	Git Tracker

	mapped atomic.Pointer[string]
}

// A Tracker knows which files are under version control.
type Tracker interface {
	// Tracks reports whether the file at an absolute path, or one below it, is tracked.
	Tracks(ctx context.Context, path string) bool
}

// Mapped returns the path of a file that the program has opened since the last call and that databases open
// only in order to map it, or "" if there is none. The kernel refuses a shared mapping without asking the view,
// so this is the only way to learn that a program needed one.
func (v *View) Mapped() string {
	if path := v.mapped.Swap(nil); path != nil {
		return *path
	}
	return ""
}
