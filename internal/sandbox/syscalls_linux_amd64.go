package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

const auditArch = unix.AUDIT_ARCH_X86_64

// archSyscalls lists the extra system calls that a plugin may make on amd64: the older forms of allowed calls,
// which C libraries still use, and the call that sets up thread-local storage.
func archSyscalls() []syscallRule {
	return slices.Concat(
		allowIf(unix.SYS_OPEN, checkedOpen(1)),
		allow(unix.SYS_ARCH_PRCTL, unix.SYS_CREAT, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK,
			unix.SYS_MKDIR, unix.SYS_RMDIR, unix.SYS_UNLINK, unix.SYS_RENAME, unix.SYS_PIPE, unix.SYS_DUP2, unix.SYS_POLL,
			unix.SYS_SELECT, unix.SYS_EPOLL_CREATE, unix.SYS_EPOLL_WAIT, unix.SYS_EVENTFD, unix.SYS_TIME, unix.SYS_ALARM,
			unix.SYS_PAUSE),
	)
}

// archProgramSyscalls lists the older forms, which only amd64 has, of the system calls that an existing program
// may make.
func archProgramSyscalls(isolated bool) []syscallRule {
	rules := slices.Concat(
		noSetID(unix.SYS_CHMOD, 1), noSetID(unix.SYS_CREAT, 1), noSetID(unix.SYS_MKNOD, 1), noSetIDOpen(unix.SYS_OPEN, 1),
		allow(unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_GETPGRP, unix.SYS_LINK, unix.SYS_SYMLINK, unix.SYS_MKNOD,
			unix.SYS_GETDENTS, unix.SYS_SIGNALFD),
	)
	if !isolated {
		return rules
	}
	return append(rules, allow(unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES,
		unix.SYS_FUTIMESAT, unix.SYS_INOTIFY_INIT)...)
}

// archForks lists the system calls besides clone that start a process.
var archForks = []uint32{unix.SYS_FORK, unix.SYS_VFORK}
