// Package view shows a granted folder to an existing program through FUSE, and applies the grant's
// rules to each operation.
//
// The rules are about names, and a mount guards a file. It cannot guard a name that nothing has yet, and
// it is lost when an editor saves by renaming a new file into place. A view is asked about every name at
// the moment of its use, so it needs nothing in the user's folder and leaves no moment unguarded.
//
// The program's keeper mounts the view in the program's own mount namespace, and hands the device to
// the host, which serves it from outside the program's reach. The invariants:
//
//   - Each path is opened beneath the view's root with no link followed. The kernel follows links for the
//     program, one name at a time, so the rules are applied to where a link leads.
//   - A file is changed only through a descriptor, and is judged for each change by the name that it
//     has then. So a file that was opened under one name is closed as soon as it gets a protected one.
//   - A request is served with no capabilities, so a view opens no more than the program's user may.
//   - The kernel remembers that a folder exists, and for one tick of its clock what it was just told
//     of a file. It keeps no content and no listing, so the program sees what others have written.
//
// Since no content is cached, the kernel refuses a shared mapping with ENODEV. Such a mapping could not
// be coherent with processes outside the view, and a database that relied on it would be corrupted.
package view

import (
	"context"
	"sync/atomic"

	"github.com/frockhost/frockhost/internal/protect"
)

// A View is a folder as one program sees it. It is served once.
type View struct {
	// Root is the folder's absolute path, which is free of links.
	Root string
	// Rules are those of the grants at and below Root.
	Rules protect.Set
	// Git, if set, tells which hidden files git expects to find.
	Git Tracker

	mapped atomic.Pointer[string]
}

// A Tracker knows which files are under version control.
type Tracker interface {
	// Tracks reports whether the file at an absolute path, or one below it, is tracked.
	Tracks(ctx context.Context, path string) bool
}

// Mapped returns the path of a file that the program has opened since the last call, and that databases
// open only to map it. It returns "" if there is none. The kernel refuses the mapping itself without
// asking the view, so this is the view's only way to learn of one.
func (v *View) Mapped() string {
	if path := v.mapped.Swap(nil); path != nil {
		return *path
	}
	return ""
}
