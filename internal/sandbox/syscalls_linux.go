//go:build amd64 || arm64

package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/launcher"
)

// lastKnownSyscall is the number of the newest system call that the filters take into account. Newer calls fail
// with ENOSYS.
const lastKnownSyscall = unix.SYS_FCHMODAT2

// pluginSyscalls lists the system calls that a plugin may make: enough for the runtimes of Go, C and Rust to
// serve on a unix socket and use temporary files. The list is safe even with version 1 of Landlock's ABI, which
// does not restrict truncation, sockets or signals.
func pluginSyscalls(ticket uint64) []syscallRule {
	const (
		// A new thread must share everything with its process, so that the host's measurements of the process
		// cover it.
		thread       = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND | unix.CLONE_THREAD
		threadExtras = unix.CLONE_SYSVSEM | unix.CLONE_SETTLS | unix.CLONE_PARENT_SETTID |
			unix.CLONE_CHILD_SETTID | unix.CLONE_CHILD_CLEARTID | unix.CLONE_DETACHED
		socketType = allBits &^ (unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC)

		fionread, fionbio, fionclex, fioclex = 0x541b, 0x5421, 0x5450, 0x5451
	)
	own := arg(0, launcher.OwnPID)
	unixStream := []condition{arg(0, unix.AF_UNIX), argBits(1, socketType, unix.SOCK_STREAM)}

	return slices.Concat(
		// A plugin may manage its own memory.
		allow(unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT,
			unix.SYS_MADVISE, unix.SYS_MSYNC, unix.SYS_MEMBARRIER),

		// A plugin may start threads, but not processes. A filter cannot read clone3's flags, so clone3 fails
		// with ENOSYS, which makes callers use clone.
		allowIf(unix.SYS_CLONE, argBits(0, allBits&^threadExtras, thread)),
		allow(unix.SYS_FUTEX, unix.SYS_SET_TID_ADDRESS, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ, unix.SYS_SCHED_YIELD,
			unix.SYS_SCHED_GETAFFINITY, unix.SYS_GETCPU, unix.SYS_EXIT, unix.SYS_EXIT_GROUP),
		fail(unix.ENOSYS, unix.SYS_CLONE3),

		// Only the launcher may execute a program, since it alone knows the random ticket that execveat must be
		// passed. Even a plugin that only ran its own file again, from a second thread, would lose the parent-death
		// signal and so could outlive the host.
		allowIf(unix.SYS_EXECVEAT, arg(5, uint32(ticket)), argHigh(5, uint32(ticket>>32))),

		// A plugin may read and change its own settings. PR_SET_PDEATHSIG is left out so that it dies with the
		// host, and PR_SET_DUMPABLE because that would hide its open files from the host.
		allowIf(unix.SYS_PRCTL, arg(0, unix.PR_SET_NAME, unix.PR_GET_NAME, unix.PR_SET_VMA, unix.PR_GET_PDEATHSIG)),
		allowIf(unix.SYS_PRLIMIT64, arg(0, 0)),
		allow(unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID,
			unix.SYS_GETEGID, unix.SYS_GETRLIMIT, unix.SYS_SETRLIMIT, unix.SYS_GETRUSAGE, unix.SYS_TIMES,
			unix.SYS_UNAME, unix.SYS_GETRANDOM),

		// A plugin may handle signals, and send them only to itself.
		allow(unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGPENDING,
			unix.SYS_RT_SIGSUSPEND, unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL),
		allowIf(unix.SYS_KILL, own), allowIf(unix.SYS_TGKILL, own), allowIf(unix.SYS_TKILL, own),

		// A plugin may read clocks, set timers and wait for events.
		allow(unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_GETTIMEOFDAY, unix.SYS_NANOSLEEP,
			unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SETITIMER, unix.SYS_GETITIMER, unix.SYS_TIMERFD_CREATE,
			unix.SYS_TIMERFD_SETTIME, unix.SYS_TIMERFD_GETTIME, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL,
			unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, unix.SYS_EVENTFD2, unix.SYS_PPOLL, unix.SYS_PSELECT6),

		// A plugin may use the descriptors that it has open. F_SETOWN and the ioctls like it are left out,
		// since they would signal other processes.
		allow(unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64,
			unix.SYS_PREADV, unix.SYS_PWRITEV, unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_PIPE2,
			unix.SYS_FSTAT, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FTRUNCATE, unix.SYS_FLOCK, unix.SYS_GETDENTS64),
		allowIf(unix.SYS_FCNTL, arg(1, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC,
			unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_GETLK, unix.F_OFD_SETLK, unix.F_OFD_SETLKW)),
		allowIf(unix.SYS_IOCTL, arg(1, fionread, fionbio, fionclex, fioclex)),
		fail(unix.ENOTTY, unix.SYS_IOCTL),

		// A plugin may use the calls on paths that Landlock checks. Landlock does not check changes to modes,
		// owners, times or extended attributes, so those calls are left out.
		allowIf(unix.SYS_OPENAT, checkedOpen(2)),
		allow(unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_NEWFSTATAT, unix.SYS_STATX,
			unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT, unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR,
			unix.SYS_UMASK),

		// A plugin may accept unix stream connections and make socket pairs. connect is left out, so it can
		// reach no other process's socket.
		allowIf(unix.SYS_SOCKET, unixStream...), allowIf(unix.SYS_SOCKETPAIR, unixStream...),
		allow(unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_SHUTDOWN, unix.SYS_GETSOCKNAME,
			unix.SYS_GETPEERNAME, unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT, unix.SYS_SENDTO, unix.SYS_RECVFROM,
			unix.SYS_SENDMSG, unix.SYS_RECVMSG),

		// These calls are only optimizations. Each fails with the error that makes its callers fall back to a
		// slower call that is allowed.
		fail(unix.ENOSYS, unix.SYS_OPENAT2, unix.SYS_CLOSE_RANGE, unix.SYS_COPY_FILE_RANGE, unix.SYS_SENDFILE),
		fail(unix.EINVAL, unix.SYS_SPLICE),
		fail(unix.EOPNOTSUPP, unix.SYS_FALLOCATE),

		archSyscalls(),
	)
}

// checkedOpen returns the condition that the open flags in argument i are ones that every version of Landlock
// checks fully. Early versions miss the truncation of a file by an open that is not for writing.
func checkedOpen(i uint32) condition {
	return argBits(i, unix.O_ACCMODE|unix.O_TRUNC,
		unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_WRONLY|unix.O_TRUNC, unix.O_RDWR|unix.O_TRUNC)
}
