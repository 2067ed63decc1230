//go:build amd64 || arm64

package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/launcher"
)

// lastKnownSyscall is the newest call that the list below has considered.
const lastKnownSyscall = unix.SYS_FCHMODAT2

// pluginSyscalls lists what a plugin may ask of the kernel: enough for the
// runtimes of Go, C and Rust to serve on a unix socket and use scratch files.
// It holds by itself at Landlock ABI 1, which knows nothing of truncation,
// sockets or signals.
func pluginSyscalls(ticket uint64) []syscallRule {
	const (
		// A thread shares everything, so that the host's accounting sees it all.
		thread       = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND | unix.CLONE_THREAD
		threadExtras = unix.CLONE_SYSVSEM | unix.CLONE_SETTLS | unix.CLONE_PARENT_SETTID |
			unix.CLONE_CHILD_SETTID | unix.CLONE_CHILD_CLEARTID | unix.CLONE_DETACHED
		socketType = allBits &^ (unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC)

		fionread, fionbio, fionclex, fioclex = 0x541b, 0x5421, 0x5450, 0x5451
	)
	own := arg(0, launcher.OwnPID)
	unixStream := []condition{arg(0, unix.AF_UNIX), argBits(1, socketType, unix.SOCK_STREAM)}

	return slices.Concat(
		// Memory.
		allow(unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT,
			unix.SYS_MADVISE, unix.SYS_MSYNC, unix.SYS_MEMBARRIER),

		// Threads. A filter cannot read clone3's flags; ENOSYS sends callers to clone.
		allowIf(unix.SYS_CLONE, argBits(0, allBits&^threadExtras, thread)),
		allow(unix.SYS_FUTEX, unix.SYS_SET_TID_ADDRESS, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ, unix.SYS_SCHED_YIELD,
			unix.SYS_SCHED_GETAFFINITY, unix.SYS_GETCPU, unix.SYS_EXIT, unix.SYS_EXIT_GROUP),
		fail(unix.ENOSYS, unix.SYS_CLONE3),

		// Only the launcher executes. Even a plugin that ran its own file again,
		// from a second thread, would shed the parent-death signal.
		allowIf(unix.SYS_EXECVEAT, arg(5, uint32(ticket)), argHigh(5, uint32(ticket>>32))),

		// Its own settings, but not PR_SET_PDEATHSIG, nor PR_SET_DUMPABLE,
		// which would hide its open files from the host.
		allowIf(unix.SYS_PRCTL, arg(0, unix.PR_SET_NAME, unix.PR_GET_NAME, unix.PR_SET_VMA, unix.PR_GET_PDEATHSIG)),
		allowIf(unix.SYS_PRLIMIT64, arg(0, 0)),
		allow(unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID,
			unix.SYS_GETEGID, unix.SYS_GETRLIMIT, unix.SYS_SETRLIMIT, unix.SYS_GETRUSAGE, unix.SYS_TIMES,
			unix.SYS_UNAME, unix.SYS_GETRANDOM),

		// Signals, to itself.
		allow(unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGPENDING,
			unix.SYS_RT_SIGSUSPEND, unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL),
		allowIf(unix.SYS_KILL, own), allowIf(unix.SYS_TGKILL, own), allowIf(unix.SYS_TKILL, own),

		// Time and waiting.
		allow(unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_GETTIMEOFDAY, unix.SYS_NANOSLEEP,
			unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SETITIMER, unix.SYS_GETITIMER, unix.SYS_TIMERFD_CREATE,
			unix.SYS_TIMERFD_SETTIME, unix.SYS_TIMERFD_GETTIME, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL,
			unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, unix.SYS_EVENTFD2, unix.SYS_PPOLL, unix.SYS_PSELECT6),

		// Open descriptors. F_SETOWN and its ioctl twins would signal other processes.
		allow(unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64,
			unix.SYS_PREADV, unix.SYS_PWRITEV, unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_PIPE2,
			unix.SYS_FSTAT, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FTRUNCATE, unix.SYS_FLOCK, unix.SYS_GETDENTS64),
		allowIf(unix.SYS_FCNTL, arg(1, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC,
			unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_GETLK, unix.F_OFD_SETLK, unix.F_OFD_SETLKW)),
		allowIf(unix.SYS_IOCTL, arg(1, fionread, fionbio, fionclex, fioclex)),
		fail(unix.ENOTTY, unix.SYS_IOCTL),

		// Paths, which Landlock checks. It does not check modes, owners, times
		// or extended attributes, so those calls are absent.
		allowIf(unix.SYS_OPENAT, checkedOpen(2)),
		allow(unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_NEWFSTATAT, unix.SYS_STATX,
			unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT, unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR,
			unix.SYS_UMASK),

		// Unix streams that others open, or that lead back to itself: there is no connect.
		allowIf(unix.SYS_SOCKET, unixStream...), allowIf(unix.SYS_SOCKETPAIR, unixStream...),
		allow(unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_SHUTDOWN, unix.SYS_GETSOCKNAME,
			unix.SYS_GETPEERNAME, unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT, unix.SYS_SENDTO, unix.SYS_RECVFROM,
			unix.SYS_SENDMSG, unix.SYS_RECVMSG),

		// Shortcuts whose callers have a slower way that is allowed.
		fail(unix.ENOSYS, unix.SYS_OPENAT2, unix.SYS_CLOSE_RANGE, unix.SYS_COPY_FILE_RANGE, unix.SYS_SENDFILE),
		fail(unix.EINVAL, unix.SYS_SPLICE),
		fail(unix.EOPNOTSUPP, unix.SYS_FALLOCATE),

		archSyscalls(),
	)
}

// checkedOpen holds for the flags in argument i that every Landlock version
// checks fully. The early ones miss truncation by an open that is not for writing.
func checkedOpen(i uint32) condition {
	return argBits(i, unix.O_ACCMODE|unix.O_TRUNC,
		unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_WRONLY|unix.O_TRUNC, unix.O_RDWR|unix.O_TRUNC)
}
