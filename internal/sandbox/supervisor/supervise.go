//go:build linux && (amd64 || arm64)

package supervisor

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/launcher"
)

// failed is the exit code of a supervisor that could not do its work.
const failed = 126

// init turns the process into a supervisor if its environment asks for that, and then never returns. Its
// invariants:
//
//   - The supervisor stays outside the program's Landlock domain, so the program cannot trace it or borrow its
//     capabilities and descriptors.
//   - The supervisor outlives all the program's processes. In a pid namespace the kernel sees to that.
//     Elsewhere the supervisor adopts orphans, and kills them before it exits.
//   - If any step fails, all the program's processes are ended.
func init() {
	if os.Getenv(variable) == "" {
		return
	}
	control := os.NewFile(controlFD, "control")
	var plan Plan
	must("read the plan", gob.NewDecoder(control).Decode(&plan))
	if plan.Isolated {
		isolate(&plan)
	} else {
		must("adopt orphans", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	}
	if len(plan.Argv) == 0 {
		syscall.Exit(0)
	}

	first, err := start(&plan)
	must("enter "+plan.Dir, err)
	go func() {
		// Each byte from the host asks the program to exit. The control socket ends when the host closes it or dies,
		// and either way the program must be killed.
		for ask := make([]byte, 1); ; {
			if _, err := control.Read(ask); err != nil {
				break
			}
			_ = unix.Kill(-first, unix.SIGTERM)
		}
		_ = unix.Kill(-first, unix.SIGKILL)
	}()
	code := reapUntil(first)
	if !plan.Isolated {
		killRest(first)
	}
	syscall.Exit(code)
}

func isolate(plan *Plan) {
	must("arrange the mounts", arrange(plan.Mounts))
	must("mount /proc", mountProc())
	if plan.Launch.Landlock {
		for path, access := range plan.Allow {
			must("allow "+path, Allow(rulesetFD, path, access))
		}
	}
	must("bring up loopback", raiseLoopback())
	if plan.HasSockets() {
		sendSockets(plan)
	}
}

// must does nothing if err is nil. Otherwise it reports the failed step to the host, in the launcher's format,
// and exits.
func must(step string, err error) {
	if err == nil {
		return
	}
	errno := unix.EINVAL
	errors.As(err, &errno)
	if at, ok := errors.AsType[*os.PathError](err); ok {
		step += " at " + at.Path
	}
	_, _ = unix.Write(statusFD, fmt.Appendf(nil, "%d %s", int(errno), step))
	syscall.Exit(failed)
}

// start runs the launcher in a session of its own. It hands the status pipe over to the launcher, which reports
// from then on.
func start(plan *Plan) (pid int, err error) {
	const closed = ^uintptr(0)
	files := []uintptr{stdinFD, stdoutFD, stderrFD, launcher.ProgramFD: closed, launcher.StatusFD: statusFD}
	if plan.Launch.Landlock {
		files = append(files, rulesetFD)
	}
	plan.Launch.Parent = os.Getpid()
	pid, err = syscall.ForkExec("/proc/self/exe", plan.Argv, &syscall.ProcAttr{
		Dir:   plan.Dir,
		Env:   append(plan.Env, plan.Launch.Env()),
		Files: files,
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, err
	}
	for _, fd := range []int{statusFD, stdinFD, stdoutFD} {
		_ = unix.Close(fd)
	}
	return pid, nil
}

// reapUntil reaps children until the process with the id first ends, and returns that process's exit code.
func reapUntil(first int) int {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return failed
		case pid == first && status.Signaled():
			return 128 + int(status.Signal())
		case pid == first:
			return status.ExitStatus()
		}
	}
}

// killRest kills the program's remaining processes where no pid namespace does so. Confined processes cannot
// leave their process group, so only unconfined ones need the search of /proc.
func killRest(group int) {
	_ = unix.Kill(-group, unix.SIGKILL)
	for self := os.Getpid(); ; {
		pid, err := unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid != 0 {
			continue
		}
		// Only the supervisor's own children are killed, because their ids cannot pass to other processes until
		// it reaps them.
		for _, p := range processes("/proc") {
			if p.parent == self {
				_ = unix.Kill(p.id, unix.SIGKILL)
			}
		}
		_, _ = unix.Wait4(-1, nil, unix.WALL, nil)
	}
}
