//go:build linux && (amd64 || arm64)

package supervisor

import (
	"net/netip"

	"github.com/frockhost/frockhost/internal/sandbox/launcher"
)

const variable = "FROCKHOST_SUPERVISE"

// Env is the only entry in a supervisor's environment. Its presence makes a process a supervisor.
const Env = variable + "=1"

// A supervisor is started with these descriptors.
const (
	// controlFD is a unix stream to the host. The host sends a Plan as a gob. The supervisor answers with one
	// byte for each view, which carries the view's FUSE device, and then one for each socket that the plan asks
	// for: the proxy's, the name server's, those of Ports, and those of the tap. When the stream ends, the supervisor
	// kills the program.
	controlFD = 3
	statusFD  = launcher.StatusFD
	rulesetFD = launcher.RulesetFD
	// stdinFD, stdoutFD and stderrFD become the program's standard streams.
	stdinFD  = 6
	stdoutFD = 7
	stderrFD = 8
)

// A Plan tells a supervisor what to do. The host and the supervisor are the same binary, so the format has no
// version.
type Plan struct {
	// Argv and Env are the program's. With no Argv, the supervisor only sets up the namespaces and exits, which
	// tests whether the system has them.
	Argv, Env []string
	Dir       string
	Launch    launcher.Plan

	// Isolated is set if the supervisor is the first process of new user, mount, pid, network and IPC
	// namespaces. Mounts, Allow, Listen and Tap apply only then.
	Isolated bool
	// Mounts is ordered so that a folder comes before the paths inside it.
	Mounts []Mount
	// Allow holds the Landlock rules that the host cannot add, because they are
	// about file systems that only the supervisor mounts: /proc and the views.
	Allow map[string]uint64
	// Listen, if valid, is the address at which the program will reach the host's proxy.
	Listen netip.AddrPort
	// Ports lists the ports that lead to the host at every address. It applies only with Listen.
	Ports []uint16
	// Tap asks for a raw socket for each of [TapFamilies], which shows the host the connections that are refused.
	Tap bool
}

// HasSockets reports whether the supervisor is to send the host any sockets. The name server's is then among them.
func (p *Plan) HasSockets() bool { return p.Listen.IsValid() || p.Tap }

// A Mount is an exception to the rule that a program's file system is read-only and that no device in it opens.
// Only the last element of its path may be a link.
type Mount struct {
	Path string
	Kind Kind
	// Source, if set, is the file to show at Path in place of the real one.
	Source string

	// Optional skips the mount, with no error, if its path is gone or is not the file that Inode names.
	Optional bool
	// Inode, if set, is the inode number that the file at Path must have in order to be mounted.
	Inode uint64
}

// NoInode is an inode number that no file has. A Mount with it is never made.
const NoInode = ^uint64(0)

// Kind is what a Mount does to its path.
type Kind int

// WritableView and ReadOnlyView mount a folder that the host serves over FUSE. Frozen, Writable, Visible and Device
// mount the real path, even inside such a view or a hidden folder.
const (
	WritableView Kind = iota
	ReadOnlyView
	// Frozen makes a folder read-only, even inside a writable one.
	Frozen
	Writable
	// Visible shows a path read-only.
	Visible
	// Device lets a device file be opened.
	Device
	// Hidden covers a path so that it cannot be read, changed or renamed.
	Hidden
)

// IsView reports whether a mount of this kind is served by the host over FUSE.
func (k Kind) IsView() bool { return k == WritableView || k == ReadOnlyView }
