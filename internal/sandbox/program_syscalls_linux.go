//go:build amd64 || arm64

package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// These are the versions of Landlock's ABI that first restrict truncation, signals and unix sockets.
const (
	abiTruncate    = 3
	abiSignals     = 6
	abiUnixSockets = 9
)

// programSyscalls lists the system calls that an existing program may make: those of a plugin, and those that
// it takes to run other programs. A call that could reach beyond the program's own processes is allowed only
// where a namespace or Landlock stops that. hostNetwork allows IP sockets without a network namespace, so that
// the program can reach its proxy.
func programSyscalls(abi int, isolated, hostNetwork bool) []syscallRule {
	const (
		namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
		socketType = allBits &^ (unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC)
	)
	when := func(ok bool, rules ...[]syscallRule) []syscallRule {
		if !ok {
			return nil
		}
		return slices.Concat(rules...)
	}
	// Only connection-oriented unix sockets are allowed, since a datagram socket can send to a path without
	// connecting.
	connected := []condition{arg(0, unix.AF_UNIX), argBits(1, socketType, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)}

	return slices.Concat(
		noSetID(unix.SYS_FCHMOD, 1), noSetID(unix.SYS_FCHMODAT, 2), noSetID(unix.SYS_FCHMODAT2, 2),
		noSetID(unix.SYS_MKNODAT, 2), noSetIDOpen(unix.SYS_OPENAT, 2),

		// A program may start and manage processes, but not make namespaces.
		allowIf(unix.SYS_CLONE, argBits(0, namespaces, 0)),
		allow(unix.SYS_EXECVE, unix.SYS_EXECVEAT, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_GETPGID, unix.SYS_GETSID,
			unix.SYS_GETGROUPS, unix.SYS_GETRESUID, unix.SYS_GETRESGID, unix.SYS_CAPGET, unix.SYS_GETPRIORITY,
			unix.SYS_SCHED_GETPARAM, unix.SYS_SCHED_GETSCHEDULER, unix.SYS_SCHED_GET_PRIORITY_MIN,
			unix.SYS_SCHED_GET_PRIORITY_MAX, unix.SYS_SYSINFO, unix.SYS_PRCTL),
		// The calls that set user and group ids are harmless, since without capabilities they can only set an
		// id to what it already is.
		allow(unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETREUID, unix.SYS_SETREGID, unix.SYS_SETRESUID, unix.SYS_SETRESGID),

		// A program may use more of the calls for memory, timers and descriptors than a plugin.
		allow(unix.SYS_MEMFD_CREATE, unix.SYS_MINCORE, unix.SYS_MLOCK, unix.SYS_MUNLOCK, unix.SYS_PKEY_ALLOC,
			unix.SYS_PKEY_FREE, unix.SYS_PKEY_MPROTECT, unix.SYS_TIMER_CREATE, unix.SYS_TIMER_SETTIME, unix.SYS_TIMER_GETTIME,
			unix.SYS_TIMER_GETOVERRUN, unix.SYS_TIMER_DELETE, unix.SYS_SIGNALFD4, unix.SYS_CLOSE_RANGE, unix.SYS_PREADV2,
			unix.SYS_PWRITEV2, unix.SYS_COPY_FILE_RANGE, unix.SYS_SENDFILE, unix.SYS_SPLICE, unix.SYS_FALLOCATE,
			unix.SYS_FADVISE64, unix.SYS_SYNC_FILE_RANGE),
		allowIf(unix.SYS_FCNTL, arg(1, unix.F_GETPIPE_SZ, unix.F_SETPIPE_SZ, unix.F_ADD_SEALS, unix.F_GET_SEALS)),

		// A program may make links and special files, where Landlock allows that.
		allow(unix.SYS_LINKAT, unix.SYS_SYMLINKAT, unix.SYS_MKNODAT, unix.SYS_STATFS, unix.SYS_FSTATFS),
		when(isolated || abi >= abiTruncate, allow(unix.SYS_TRUNCATE)),
		// Extended attributes are refused, because they can be read even on a file that Landlock keeps closed.
		fail(unix.EOPNOTSUPP, unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_FGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR,
			unix.SYS_FLISTXATTR, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR,
			unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),

		// A program may call connect, so it may create only the kinds of socket listed here. The final refusal
		// overrides the later, wider rule for plugins, which is safe only because a plugin cannot connect.
		allow(unix.SYS_CONNECT, unix.SYS_SENDMMSG, unix.SYS_RECVMMSG),
		when(isolated || hostNetwork, allowIf(unix.SYS_SOCKET, arg(0, unix.AF_INET, unix.AF_INET6))),
		when(isolated, allowIf(unix.SYS_SOCKET, arg(0, unix.AF_NETLINK), arg(2, unix.NETLINK_ROUTE))),
		when(abi >= abiUnixSockets, allowIf(unix.SYS_SOCKET, connected...)),
		fail(unix.EACCES, unix.SYS_SOCKET),
		allowIf(unix.SYS_SOCKETPAIR, connected...),

		when(isolated || abi >= abiSignals, allow(unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO,
			unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_SEND_SIGNAL)),
		when(isolated,
			// Leaving the process group is allowed only in a pid namespace, since elsewhere the group is how
			// all the program's processes are found and killed.
			allow(unix.SYS_SETSID, unix.SYS_SETPGID, unix.SYS_SETPRIORITY, unix.SYS_SCHED_SETAFFINITY),
			// Landlock does not check changes to modes, owners and times. They are allowed only in a mount
			// namespace, where read-only mounts check them.
			allow(unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT),
			allow(unix.SYS_INOTIFY_INIT1, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_INOTIFY_RM_WATCH),
		),
		archProgramSyscalls(isolated),

		pluginSyscalls(0),
	)
}

// noSetID refuses the system call if its argument i is a mode with the set-user-ID or set-group-ID bit. A file
// with such a mode would lend the host's identity to whoever runs it later.
func noSetID(number, i uint32, also ...condition) []syscallRule {
	setID := argBits(i, unix.S_ISUID|unix.S_ISGID, unix.S_ISUID, unix.S_ISGID, unix.S_ISUID|unix.S_ISGID)
	return []syscallRule{{number: number, when: append(also, setID), errno: unix.EPERM}}
}

// noSetIDOpen is noSetID for an open call, whose flags are argument i and whose mode comes next. The mode is
// checked only if the flags create a file, since otherwise it is meaningless.
func noSetIDOpen(number, i uint32) []syscallRule {
	const unnamed = unix.O_TMPFILE &^ unix.O_DIRECTORY
	return noSetID(number, i+1, argBits(i, unix.O_CREAT|unnamed, unix.O_CREAT, unnamed))
}
