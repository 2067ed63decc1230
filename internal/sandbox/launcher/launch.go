//go:build linux && (amd64 || arm64)

package launcher

import (
	"errors"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

// These constants are missing from package syscall, and come from the kernel's headers.
const (
	sysLandlockRestrictSelf = 446
	prSetNoNewPrivs         = 38
	seccompModeFilter       = 2
	capabilityVersion3      = 0x20080522
	atEmptyPath             = 0x1000
)

// init turns the process into a launcher if its environment asks for that, and then never returns. Its
// invariants:
//
//   - Everything happens on the process's first thread, to which Go locks initialization. Each restriction
//     binds only the calling thread, and execveat ends the other threads. The parent-death signal belongs to
//     that thread too.
//   - Any failed step ends the process. The program never runs with less confinement than the plan asks for.
func init() {
	value, ok := syscall.Getenv(variable)
	if !ok {
		return
	}
	plan, err := decode(value)
	must("read "+variable, err)
	must("clear "+variable, syscall.Unsetenv(variable))
	launch(plan)
}

func launch(p *Plan) {
	args, err := arguments()
	must("read the arguments", err)
	argv, envp := cStrings(args), cStrings(syscall.Environ())
	must("close inherited descriptors", closeOnExec())

	if p.TimerSlack > 0 {
		// Timer slack only saves CPU time, so this is the one step that may fail without ending the launch.
		_ = prctl(syscall.PR_SET_TIMERSLACK, uintptr(p.TimerSlack))
	}
	if p.DropPrivileges {
		must("set no_new_privs", prctl(prSetNoNewPrivs, 1))
		must("drop capabilities", dropCapabilities())
	}
	must("tie the process to the host", dieWith(p.Parent))
	if p.Landlock {
		_, _, errno := syscall.RawSyscall(sysLandlockRestrictSelf, RulesetFD, 0, 0)
		must("apply the Landlock rules", asError(errno))
	}
	if len(p.Filter) > 0 {
		must("install the seccomp filter", installFilter(p.Filter))
	}
	if p.AwaitPermit {
		must("hear from the host", awaitPermit())
	}
	// The resource limits are set last because they are sized for the program. Under them, the launcher itself
	// may be unable to allocate.
	for _, l := range p.Limits {
		must("set resource limits", lower(l))
	}
	must(StepExecute, execute(argv, envp, p))
}

// must does nothing if err is nil. Otherwise it reports the failed step to the host and exits.
func must(step string, err error) {
	if err == nil {
		return
	}
	errno := syscall.EINVAL
	errors.As(err, &errno)
	if _, werr := syscall.Write(StatusFD, []byte(strconv.Itoa(int(errno))+" "+step)); werr != nil {
		_, _ = syscall.Write(syscall.Stderr, []byte("frockhost: cannot "+step+": "+err.Error()+"\n"))
	}
	syscall.Exit(126)
}

// arguments reads the process's arguments from /proc, because the launcher runs before os.Args is set.
func arguments() ([]string, error) {
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	var all []byte
	var buf [4096]byte
	for {
		n, err := syscall.Read(fd, buf[:])
		if n <= 0 {
			return split(string(all), 0), err
		}
		all = append(all, buf[:n]...)
	}
}

// closeOnExec marks every descriptor but the standard three to be closed when the program is executed. The host
// may itself have inherited descriptors that are not marked.
func closeOnExec() error {
	dir, err := syscall.Open("/proc/self/fd", syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	var buf [4096]byte
	for {
		n, err := syscall.ReadDirent(dir, buf[:])
		if n <= 0 {
			return err
		}
		_, _, names := syscall.ParseDirent(buf[:n], -1, nil)
		for _, name := range names {
			if fd, err := strconv.Atoi(name); err == nil && fd > syscall.Stderr {
				syscall.CloseOnExec(fd)
			}
		}
	}
}

// dropCapabilities empties all the process's capability sets. Under no_new_privs not even root gets
// capabilities back by executing a program.
func dropCapabilities() error {
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	var sets [2]struct{ effective, permitted, inheritable uint32 }
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	return asError(errno)
}

func dieWith(parent int) error {
	if err := prctl(syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL)); err != nil {
		return err
	}
	if syscall.Getppid() != parent {
		// The parent died before the parent-death signal was set, so the signal will never come.
		return syscall.ESRCH
	}
	return nil
}

func installFilter(filter []syscall.SockFilter) error {
	for i := range filter {
		if filter[i].K == OwnPID {
			filter[i].K = uint32(syscall.Getpid())
		}
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, seccompModeFilter, uintptr(unsafe.Pointer(&program)))
	return asError(errno)
}

func awaitPermit() error {
	var permit [1]byte
	for {
		switch n, err := syscall.Read(PermitFD, permit[:]); {
		case n == 0:
			return syscall.EPIPE
		case !errors.Is(err, syscall.EINTR):
			return err
		}
	}
}

func lower(l Limit) error {
	var now syscall.Rlimit
	if err := syscall.Getrlimit(l.Resource, &now); err != nil {
		return err
	}
	limit := min(l.Max, now.Max)
	return syscall.Setrlimit(l.Resource, &syscall.Rlimit{Cur: limit, Max: limit})
}

// execute replaces the launcher with the program. It returns only on failure.
func execute(argv, envp []*byte, p *Plan) error {
	sysExecveat := uintptr(322)
	if runtime.GOARCH == "arm64" {
		sysExecveat = 281
	}
	var noPath byte
	path := &noPath
	if p.ByPath {
		// The path is absolute, so execveat ignores the descriptor ProgramFD.
		path = argv[0]
	}
	for attempt := 0; ; attempt++ {
		_, _, errno := syscall.RawSyscall6(sysExecveat, ProgramFD, uintptr(unsafe.Pointer(path)),
			uintptr(unsafe.Pointer(&argv[0])), uintptr(unsafe.Pointer(&envp[0])), atEmptyPath, uintptr(p.Ticket))
		// ETXTBSY is retried. A file that the host has just written stays busy while any child that the host
		// forked meanwhile still holds the descriptor that wrote it.
		if errno != syscall.ETXTBSY || attempt == 100 {
			return errno
		}
		// If the sleep is interrupted, the next attempt only comes sooner.
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 5e6}, nil)
	}
}

// cStrings returns list in the form that execve takes: pointers to NUL-terminated strings, with nil at the end.
func cStrings(list []string) []*byte {
	pointers := make([]*byte, len(list)+1)
	for i, s := range list {
		pointers[i] = &append([]byte(s), 0)[0]
	}
	return pointers
}

func prctl(option, value uintptr) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0)
	return asError(errno)
}

func asError(errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}
