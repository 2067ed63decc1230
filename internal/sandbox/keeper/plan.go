//go:build linux && (amd64 || arm64)

package keeper

import (
	"net/netip"

	"github.com/frockhost/frockhost/internal/sandbox/launcher"
)

const variable = "FROCKHOST_KEEP"

// Env is a keeper's whole environment. It makes a process a keeper.
const Env = variable + "=1"

// The descriptors that a keeper is started with.
const (
	// controlFD is a unix stream. The host sends a gob of a Plan, and gets one byte
	// with the device of each view, in order, and then one with the listener if it
	// asked for that. End of input ends the family.
	controlFD = 3
	statusFD  = launcher.StatusFD
	rulesetFD = launcher.RulesetFD
	stdinFD   = 6 // the program's, like the next two
	stdoutFD  = 7
	stderrFD  = 8
)

// A Plan is what a keeper does. Both ends are the same binary, so the format
// has no version.
type Plan struct {
	Argv, Env []string // with no Argv, the keeper only tries the namespaces
	Dir       string
	Launch    launcher.Plan

	// Isolated says that the keeper is the first process of new user, mount,
	// pid, network and IPC namespaces. The fields after it need that.
	Isolated bool
	Mounts   []Mount // a folder comes before what is in it
	// Allow holds the Landlock rules that the host cannot add, because they are
	// about file systems that only the keeper mounts: /proc and the views.
	Allow  map[string]uint64
	Listen netip.AddrPort // if valid, where to listen for the host
}

// A Mount is an exception to the rule that everything is read-only and that no
// device opens. Only the last element of its path may be a link.
type Mount struct {
	Path string
	Kind Kind

	// Optional skips the mount if its path is gone, or is not the file that Inode names.
	Optional bool
	Inode    uint64 // if set, the number of the only file that may be mounted
}

// NoInode is a number that no file has.
const NoInode = ^uint64(0)

// Kind is what a Mount does to its path.
type Kind int

// A view shows what the host serves. The next four show a path as the host has it,
// even inside a view or a hidden folder.
const (
	WritableView Kind = iota
	ReadOnlyView
	Frozen // read-only, even inside what is writable
	Writable
	Visible // read-only
	Device  // a device that opens
	Hidden  // cannot be read, changed or renamed
)

// IsView reports whether the host is to serve the mount.
func (k Kind) IsView() bool { return k == WritableView || k == ReadOnlyView }
