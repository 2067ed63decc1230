//go:build amd64 || arm64

package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// The Landlock versions that first restrict these.
const (
	abiTruncate    = 3
	abiSignals     = 6
	abiUnixSockets = 9
)

// programSyscalls lists what an existing program may ask of the kernel: what a
// plugin may, and what it takes to run other programs. A call that could reach
// beyond the family is allowed only where a namespace or Landlock stops that.
// hostNetwork is for a proxy that has no namespace to listen in.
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
	// A datagram socket can send to a path without connecting.
	connected := []condition{arg(0, unix.AF_UNIX), argBits(1, socketType, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)}

	return slices.Concat(
		noSetID(unix.SYS_FCHMOD, 1), noSetID(unix.SYS_FCHMODAT, 2), noSetID(unix.SYS_FCHMODAT2, 2),
		noSetID(unix.SYS_MKNODAT, 2), noSetIDOpen(unix.SYS_OPENAT, 2),

		// Processes.
		allowIf(unix.SYS_CLONE, argBits(0, namespaces, 0)),
		allow(unix.SYS_EXECVE, unix.SYS_EXECVEAT, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_GETPGID, unix.SYS_GETSID,
			unix.SYS_GETGROUPS, unix.SYS_GETRESUID, unix.SYS_GETRESGID, unix.SYS_CAPGET, unix.SYS_GETPRIORITY,
			unix.SYS_SCHED_GETPARAM, unix.SYS_SCHED_GETSCHEDULER, unix.SYS_SCHED_GET_PRIORITY_MIN,
			unix.SYS_SCHED_GET_PRIORITY_MAX, unix.SYS_SYSINFO, unix.SYS_PRCTL),
		// With no capabilities these can only set an id to what it is.
		allow(unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETREUID, unix.SYS_SETREGID, unix.SYS_SETRESUID, unix.SYS_SETRESGID),

		// Memory, time and descriptors.
		allow(unix.SYS_MEMFD_CREATE, unix.SYS_MINCORE, unix.SYS_MLOCK, unix.SYS_MUNLOCK, unix.SYS_PKEY_ALLOC,
			unix.SYS_PKEY_FREE, unix.SYS_PKEY_MPROTECT, unix.SYS_TIMER_CREATE, unix.SYS_TIMER_SETTIME, unix.SYS_TIMER_GETTIME,
			unix.SYS_TIMER_GETOVERRUN, unix.SYS_TIMER_DELETE, unix.SYS_SIGNALFD4, unix.SYS_CLOSE_RANGE, unix.SYS_PREADV2,
			unix.SYS_PWRITEV2, unix.SYS_COPY_FILE_RANGE, unix.SYS_SENDFILE, unix.SYS_SPLICE, unix.SYS_FALLOCATE,
			unix.SYS_FADVISE64, unix.SYS_SYNC_FILE_RANGE),
		allowIf(unix.SYS_FCNTL, arg(1, unix.F_GETPIPE_SZ, unix.F_SETPIPE_SZ, unix.F_ADD_SEALS, unix.F_GET_SEALS)),

		// Paths.
		allow(unix.SYS_LINKAT, unix.SYS_SYMLINKAT, unix.SYS_MKNODAT, unix.SYS_STATFS, unix.SYS_FSTATFS),
		when(isolated || abi >= abiTruncate, allow(unix.SYS_TRUNCATE)),
		// Extended attributes can be read where the file cannot.
		fail(unix.EOPNOTSUPP, unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_FGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR,
			unix.SYS_FLISTXATTR, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR,
			unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),

		// Sockets. The refusal overrides the rule for plugins, which cannot connect.
		allow(unix.SYS_CONNECT, unix.SYS_SENDMMSG, unix.SYS_RECVMMSG),
		when(isolated || hostNetwork, allowIf(unix.SYS_SOCKET, arg(0, unix.AF_INET, unix.AF_INET6))),
		when(isolated, allowIf(unix.SYS_SOCKET, arg(0, unix.AF_NETLINK), arg(2, unix.NETLINK_ROUTE))),
		when(abi >= abiUnixSockets, allowIf(unix.SYS_SOCKET, connected...)),
		fail(unix.EACCES, unix.SYS_SOCKET),
		allowIf(unix.SYS_SOCKETPAIR, connected...),

		when(isolated || abi >= abiSignals, allow(unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO,
			unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_SEND_SIGNAL)),
		when(isolated,
			// Without a pid namespace, the process group is what keeps the family together.
			allow(unix.SYS_SETSID, unix.SYS_SETPGID, unix.SYS_SETPRIORITY, unix.SYS_SCHED_SETAFFINITY),
			// Landlock does not check these. Read-only mounts do.
			allow(unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT),
			allow(unix.SYS_INOTIFY_INIT1, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_INOTIFY_RM_WATCH),
		),
		archProgramSyscalls(isolated),

		pluginSyscalls(0),
	)
}

// noSetID refuses a call whose argument i is a set-user-ID or set-group-ID
// mode. Such a file would lend the host's identity to whoever runs it later.
func noSetID(number, i uint32, also ...condition) []syscallRule {
	setID := argBits(i, unix.S_ISUID|unix.S_ISGID, unix.S_ISUID, unix.S_ISGID, unix.S_ISUID|unix.S_ISGID)
	return []syscallRule{{number: number, when: append(also, setID), errno: unix.EPERM}}
}

// noSetIDOpen does so for an open with its flags in argument i. The mode after
// them means nothing unless the call creates a file.
func noSetIDOpen(number, i uint32) []syscallRule {
	const unnamed = unix.O_TMPFILE &^ unix.O_DIRECTORY
	return noSetID(number, i+1, argBits(i, unix.O_CREAT|unnamed, unix.O_CREAT, unnamed))
}
