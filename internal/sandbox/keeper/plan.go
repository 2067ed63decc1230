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
	// controlFD is a unix stream. The host sends a gob of a Plan, and gets one
	// byte with the listener if it asked for one. End of input ends the family.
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
	Mounts   []Mount        // a folder comes before what is in it
	Listen   netip.AddrPort // if valid, where to listen for the host
}

// A Mount is an exception to the rule that everything is read-only and that no
// device opens. Only the last element of its path may be a link.
type Mount struct {
	Path string
	Kind Kind

	// Absent marks a guard whose path does not exist and that the program
	// cannot create. It is mounted if the path appears.
	Absent bool
}

// Kind is what a Mount does to its path.
type Kind int

// The first three show a path as the host has it, even inside a hidden folder.
// The others are guards, which are put back when the host replaces their path.
const (
	Writable Kind = iota
	Visible       // read-only
	Device        // a device that opens
	Pinned        // cannot be renamed or removed
	ReadOnly      // nor changed
	Hidden        // nor read
)

func (k Kind) guard() bool { return k >= Pinned }
