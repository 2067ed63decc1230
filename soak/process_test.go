//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// patience bounds every wait in the soak, so that a hang fails the test. It is longer than any deadline in the
// composition.
const patience = 2 * time.Minute

// await polls check until it returns nil, for a state that no event announces. Until then, check's error says
// what is missing.
func await(ctx context.Context, check func() error) error {
	for limit := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Now().After(limit) {
			return fmt.Errorf("after %v: %w", patience, err)
		}
	}
}

// unless returns nil if ok is true, and otherwise the formatted error.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// A process is the operating system's process of a host that the test has started.
type process struct {
	name string
	temp string // temp is the folder that the process has as its TMPDIR.
	cmd  *exec.Cmd
	log  transcript

	exited chan struct{}
	err    error // err is the result of Wait. It is set before exited is closed.
}

func start(name, temp string, cmd *exec.Cmd) (*process, error) {
	p := &process{name: name, temp: temp, cmd: cmd, exited: make(chan struct{})}
	cmd.Env = append(cmd.Env, environment(temp)...)
	cmd.Stderr = &p.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) pause(ctx context.Context) error { return pause(ctx, p.name, p.pid()) }

// pause suspends a process with SIGSTOP, and returns once none of its threads runs.
func pause(ctx context.Context, name string, pid int) error {
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return fmt.Errorf("pause %s: %w", name, err)
	}
	return await(ctx, func() error {
		threads, err := filepath.Glob(procDir(pid) + "/task/*")
		for _, thread := range threads {
			if state, _ := stat(thread); state != 'T' {
				return fmt.Errorf("a thread of %s is in state %c", name, state)
			}
		}
		return err
	})
}

// resume continues a suspended process. If the process has died, the failures of its calls will show that.
func (p *process) resume() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // Kill fails if the process has already exited.
	<-p.exited
}

// end calls stop, which must make the host exit, and returns once the host and its plugins are gone.
func (p *process) end(ctx context.Context, stop func() error) error {
	// The process that holds the store is not waited for, since it stays to serve the other hosts.
	plugins := slices.DeleteFunc(p.children(), isHolder)
	if err := stop(); err != nil {
		return err
	}
	return await(ctx, func() error {
		select {
		case <-p.exited:
		default:
			return fmt.Errorf("%s has not exited", p.name)
		}
		for _, pid := range plugins {
			// A zombie counts as gone, because reaping an orphan is up to init, and a container may have none.
			if state, _ := stat(procDir(pid)); state != 0 && state != 'Z' {
				return fmt.Errorf("plugin %d has outlived %s", pid, p.name)
			}
		}
		return nil
	})
}

// children returns the ids of the host's child processes, including those that have ended and not been reaped.
func (p *process) children() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && p.isParentOf(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (p *process) isParentOf(pid int) bool {
	_, parent := stat(procDir(pid))
	return parent == p.pid()
}

// child returns a handle to one of the host's child processes. The handle never signals another process, even
// if the id is used again.
func (p *process) child(pid int) (*os.Process, error) {
	child, err := os.FindProcess(pid)
	if err == nil && !p.isParentOf(pid) {
		return nil, errors.Join(fmt.Errorf("process %d is not a child of %s", pid, p.name), child.Release())
	}
	return child, err
}

func isHolder(pid int) bool {
	command, _ := os.ReadFile(procDir(pid) + "/cmdline")
	return bytes.Contains(command, []byte("__frockhost_store"))
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// stat returns the state and the parent of the process or thread with this /proc folder, or zeros if it is
// gone.
func stat(dir string) (state rune, parent int) {
	line, _ := os.ReadFile(dir + "/stat")
	_, _ = fmt.Sscanf(string(line[bytes.LastIndexByte(line, ')')+1:]), " %c %d", &state, &parent)
	return state, parent
}

// A transcript collects a host's standard error. It is safe for concurrent use.
type transcript struct {
	mu   sync.Mutex
	text []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	return len(p), nil
}

// since returns the transcript's text after the first offset bytes. The caller must not change it.
func (t *transcript) since(offset int) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text[offset:]
}

func (t *transcript) size() int { return len(t.since(0)) }

var flooded = regexp.MustCompile(`(?m)^.*(~~~~|prints too fast).*\n`)

// tail returns the end of the transcript, without the lines that came from a plugin's flood of output.
func (t *transcript) tail() []byte {
	text := flooded.ReplaceAll(t.since(0), nil)
	return text[max(0, len(text)-3000):]
}
