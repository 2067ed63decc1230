//go:build amd64 || arm64

package sandbox

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/launcher"
)

// self is a path that leads to the host's binary, even after an upgrade has replaced its file.
const self = "/proc/self/exe"

// timerSlack is how late the kernel may fire a plugin's timers. Without it, the Go runtime's monitor thread
// wakes every 20 µs while calls arrive, which costs more than serving the calls.
const timerSlack = time.Millisecond

var thisSystem = sync.OnceValue(func() system {
	if _, err := os.Stat(self); err != nil {
		return system{missing: []string{"/proc is not mounted"}}
	}
	s := system{launcher: true, trial: sync.OnceValue(tryNamespaces), viewTrial: sync.OnceValue(tryViews)}
	var err error
	s.landlock, err = landlockABI()
	if err != nil {
		s.missing = append(s.missing, fmt.Sprintf(
			"Landlock is not available (%v): it needs Linux 5.13 or later, with landlock in the lsm= boot parameter, and a container that allows it", err))
	}
	// Support for seccomp is tested by installing a null filter. A kernel that accepts filters gets as far as
	// reading it, and fails with EFAULT.
	if err := unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0); errors.Is(err, unix.EFAULT) {
		s.seccomp = true
	} else {
		s.missing = append(s.missing, fmt.Sprintf("seccomp filters are not available (%v)", err))
	}
	return s
})

// Start runs c, and returns once the program has replaced the launcher. It
// returns an *UnavailableError if c's mode asks for more than this system has.
func Start(c Command) (*Child, error) { return thisSystem().start(c) }

func (s system) start(c Command) (*Child, error) {
	if err := s.admit(c.Mode); err != nil {
		return nil, err
	}
	dynamic, err := inspect(c.Program)
	if err != nil {
		return nil, err
	}
	plan := &launcher.Plan{Parent: os.Getpid(), AwaitPermit: true, TimerSlack: uint64(timerSlack), Limits: limits(c.Memory, dynamic)}
	if c.Mode == Off {
		return launch(c, plan, nil)
	}

	plan.DropPrivileges = true
	if s.seccomp {
		plan.Ticket = newTicket()
		plan.Filter = assemble(pluginSyscalls(plan.Ticket))
	}
	if s.landlock == 0 {
		return launch(c, plan, nil)
	}
	rules, err := newRuleset(handled(s.landlock), pluginFiles(c, dynamic))
	if err != nil {
		return nil, fmt.Errorf("cannot prepare the Landlock rules: %w", err)
	}
	defer rules.Close()
	plan.Landlock = true
	return launch(c, plan, rules)
}

func limits(memory int64, dynamic bool) []launcher.Limit {
	list := []launcher.Limit{{Resource: unix.RLIMIT_CORE, Max: 0}, {Resource: unix.RLIMIT_NOFILE, Max: 1024}}
	if memory <= 0 {
		return list
	}
	// RLIMIT_DATA counts address space whether it is used or not, so it is set well above the memory limit. A
	// Go program reserves about 72 MiB. A program that uses a C library reserves 8 MiB for each thread, and
	// under the race detector a multiple of its heap.
	limit := uint64(min(memory, 1<<60))
	data := limit + 128<<20
	if dynamic {
		data = dynamicData(memory)
	}
	return append(list,
		launcher.Limit{Resource: unix.RLIMIT_DATA, Max: data},
		launcher.Limit{Resource: unix.RLIMIT_FSIZE, Max: limit + 1<<20})
}

// newTicket returns a value for [launcher.Plan.Ticket].
func newTicket() uint64 {
	var random [8]byte
	// crypto/rand.Read never returns an error.
	_, _ = rand.Read(random[:])
	return binary.LittleEndian.Uint64(random[:])
}

func dynamicData(memory int64) uint64 { return 4*uint64(min(memory, 1<<60)) + 1<<30 }

// launch starts a launcher, and waits until the plugin runs or a step has failed. rules is the Landlock
// ruleset, or nil.
func launch(c Command, plan *launcher.Plan, rules *os.File) (*Child, error) {
	status, report, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer status.Close()
	awaited, permit, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, report.Close())
	}
	defer permit.Close()
	// The extra files are in the order of launcher.ProgramFD, StatusFD, RulesetFD and PermitFD.
	child, err := spawn(self, c, append(slices.Clip(c.Env), plan.Env()), c.Program, report, rules, awaited)
	_, _ = report.Close(), awaited.Close()
	if err != nil {
		return nil, fmt.Errorf("cannot start the launcher: %w", err)
	}
	err = c.permit()
	if err == nil {
		// The write fails only if the launcher has ended, and then the status pipe says why.
		_, _ = permit.Write([]byte{1})
		err = readStatus(status)
	}
	if err != nil {
		child.Kill()
		<-child.Done()
		return nil, err
	}
	return child, nil
}

func readStatus(status io.Reader) error {
	failure, err := io.ReadAll(status)
	if err != nil {
		return fmt.Errorf("cannot hear from the launcher: %w", err)
	}
	if len(failure) == 0 {
		return nil
	}
	errno, step := parseReport(string(failure))
	if step == launcher.StepExecute {
		return fmt.Errorf("cannot %s: %w%s", step, errno, executeHints[errno])
	}
	return fmt.Errorf("cannot %s: %w", step, errno)
}

func parseReport(report string) (errno syscall.Errno, step string) {
	number, step, _ := strings.Cut(report, " ")
	// The report comes from the host's own binary, so it always starts with a number.
	n, _ := strconv.Atoi(number)
	return syscall.Errno(n), step
}

var executeHints = map[syscall.Errno]string{
	unix.EACCES:  " (it is not executable, its file system is mounted noexec, or its loader is outside the system's library folders)",
	unix.ENOENT:  " (the dynamic loader that it names is not installed; link it statically)",
	unix.ENOEXEC: " (it is damaged, or built for another platform)",
	unix.ETXTBSY: " (another process has it open for writing)",
}
