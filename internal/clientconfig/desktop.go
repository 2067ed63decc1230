package clientconfig

import (
	"path/filepath"
	"strings"
)

// DesktopName is how the command line spells Claude Desktop. It has no projects, so it is not among the [Clients].
const DesktopName = "claude-desktop"

// IsDesktops reports whether f has the name of Claude Desktop's file.
func (f *File) IsDesktops() bool { return strings.EqualFold(filepath.Base(f.Path), desktopFile) }

// NameFor returns the name of the entry that serves the composition at an absolute path, or else a name that is free.
func (f *File) NameFor(composition string) string {
	if own, ok := f.Own(composition); ok {
		return own.Name
	}
	return f.freeName()
}
