//go:build amd64 || arm64

package sandbox

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// A sealed program is confined in two steps. The launcher confines the interpreter, which runs only the host's own code
// and keeps the rights to fork and to signal. Each forked child then gives up those two rights, before it runs anything
// else. A child is left with no way to its parent or to a sibling: it cannot signal or trace them, there is no /proc to
// read, and there is no file to write or to lock.

// sealedFiles lists the system's paths that a sealed program may read. Python's standard library reads the last two.
var sealedFiles = []string{
	"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64", "/nix/store", "/etc/ld.so.cache",
	"/usr/share/zoneinfo", "/etc/mime.types",
}

// sealedSyscalls lists the system calls that a sealed program may make. They are those of a plugin, less the calls
// that serve on a socket, and with the calls that manage children.
func sealedSyscalls(ticket uint64) []syscallRule {
	const forkExtras = unix.CLONE_CHILD_SETTID | unix.CLONE_CHILD_CLEARTID
	return slices.Concat(
		allowIf(unix.SYS_CLONE, argBits(0, allBits&^forkExtras, uint32(unix.SIGCHLD))), allow(archForks...),
		allow(unix.SYS_WAIT4, unix.SYS_KILL),
		allowIf(unix.SYS_PRCTL, arg(0, unix.PR_SET_SECCOMP)),
		fail(unix.EACCES, unix.SYS_SOCKET, unix.SYS_BIND, unix.SYS_LISTEN),
		// A plugin may make these calls on its own process id, which to a child is that of its parent.
		fail(unix.EPERM, unix.SYS_TGKILL, unix.SYS_TKILL),
		pluginSyscalls(ticket),
	)
}

// ChildFilter returns the seccomp filter that each child of a sealed program must add to itself, as the bytes of an
// array of struct sock_filter. It returns nil if p is not sealed, or runs with no filter.
func (p *Program) ChildFilter() []byte {
	if !p.Sealed || p.Mode == Off || !thisSystem().seccomp {
		return nil
	}
	locks := arg(1, unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_GETLK, unix.F_OFD_SETLK, unix.F_OFD_SETLKW)
	filter := assemble(slices.Concat(
		fail(unix.EPERM, unix.SYS_KILL), fail(unix.EPERM, archForks...),
		[]syscallRule{{number: unix.SYS_CLONE, when: []condition{argBits(0, unix.CLONE_THREAD, 0)}, errno: unix.EPERM}},
		// A child has no file of its own, so a lock could only hold up another process, or pass it a message.
		fail(unix.ENOLCK, unix.SYS_FLOCK),
		[]syscallRule{{number: unix.SYS_FCNTL, when: []condition{locks}, errno: unix.ENOLCK}},
	))
	// This filter allows every other call, and the kernel then goes by the filter that the child has inherited.
	filter[len(filter)-1] = verdict(0)
	encoded, _ := binary.Append(nil, binary.NativeEndian, filter) // The instructions have a fixed size, so this cannot fail.
	return encoded
}
