package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A project is a locked composition of the test plugin "probe", in which the tool "fail" needs approval.
type project struct {
	t        *testing.T
	dir, tmp string
}

func newProject(t *testing.T) project {
	t.Helper()
	p := project{t, t.TempDir(), t.TempDir()}
	if err := copyProbe(filepath.Join(p.dir, "probe")); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(p.dir, "frockhost.yaml"),
		"{version: 1, packages: [{source: ./probe, limits: {deadline: 10m}}], policy: {rules: [{tool: fail, action: ask}]}}")
	if out, err := p.command("lock").CombinedOutput(); err != nil {
		t.Fatalf("lock: %v\n%s", err, out)
	}
	return p
}

func (p project) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), "frockhost", args...)
	cmd.Dir, cmd.Env = p.dir, append(environment(p.t), "TMPDIR="+p.tmp)
	return cmd
}

func (p project) start(cmd *exec.Cmd) {
	p.t.Helper()
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
}

// finish checks that cmd exits by itself with code, and leaves no temporary file.
func (p project) finish(cmd *exec.Cmd, code int) {
	p.t.Helper()
	if err := cmd.Wait(); exitCode(err) != code {
		p.t.Errorf("%s: %v, want exit code %d", cmd, err, code)
	}
	if left, err := os.ReadDir(p.tmp); err != nil || len(left) > 0 {
		p.t.Errorf("left in TMPDIR: %v, %v", left, err)
	}
}

// readUntil reads r up to and including want, and returns what it read.
func readUntil(t *testing.T, r io.Reader, want string) string {
	t.Helper()
	var seen strings.Builder
	for in := bufio.NewReader(r); !strings.HasSuffix(seen.String(), want); {
		c, err := in.ReadByte()
		if err != nil {
			t.Fatalf("waiting for %q: %v, after %q", want, err, seen.String())
		}
		seen.WriteByte(c)
	}
	return seen.String()
}

func children(pid int) []string {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	var dirs []string
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	return dirs
}

func TestSignalDisposes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		var stdout strings.Builder
		cmd := p.command("call", "wait", "--json", "--log-level", "info")
		cmd.Stdout = &stdout
		log, err := cmd.StderrPipe()
		if err != nil {
			t.Fatal(err)
		}
		p.start(cmd)
		readUntil(t, log, "waiting")
		plugins := children(cmd.Process.Pid)
		if len(plugins) != 2 {
			t.Errorf("running: %v, want one plugin and the store's holder", plugins)
		}

		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		p.finish(cmd, exitFailed)
		if !strings.Contains(stdout.String(), "user_interrupt") {
			t.Errorf("%v: the result is %s", signal, &stdout)
		}
		for _, dir := range plugins {
			if _, err := os.Stat(dir); err == nil {
				t.Errorf("%v: %s outlived the host", signal, dir)
			}
		}
	}
}

func TestSignalStopsABuild(t *testing.T) {
	t.Parallel()
	p := project{t, t.TempDir(), t.TempDir()}
	for _, args := range [][]string{{"init"}, {"new", "slow"}} {
		if out, err := p.command(args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
	}
	// go.sum becomes a named pipe, so the build blocks for as long as nobody writes to it.
	sum := filepath.Join(p.dir, "slow", "go.sum")
	if err := errors.Join(os.Remove(sum), unix.Mkfifo(sum, 0o600)); err != nil {
		t.Fatal(err)
	}

	cmd := p.command("lock")
	log, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.start(cmd)
	readUntil(t, log, "building slow")
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	readUntil(t, log, "frockhost: interrupted")
	p.finish(cmd, exitFailed)
	if _, err := os.Stat(filepath.Join(p.dir, "frockhost.lock")); err == nil {
		t.Error("an interrupted lock was written")
	}
}

func TestLostOutput(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	r, brokenPipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer brokenPipe.Close()
	r.Close()
	fullDisk, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer fullDisk.Close()

	for out, code := range map[*os.File]int{brokenPipe: exitOK, fullDisk: exitFailed} {
		cmd := p.command("call", "echo", `{"text": "hi"}`)
		cmd.Stdout = out
		p.start(cmd)
		p.finish(cmd, code)
	}
}

// onTerminal starts cmd with a new pseudo-terminal for each standard stream that is not set. It returns the end
// at which a person would type and read.
func (p project) onTerminal(cmd *exec.Cmd) *os.File {
	p.t.Helper()
	check := func(err error) {
		if err != nil {
			p.t.Skipf("no pseudo-terminal: %v", err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(err)
	person := os.NewFile(uintptr(fd), "terminal")
	p.t.Cleanup(func() { person.Close() })
	check(person.SetDeadline(time.Now().Add(2 * time.Minute)))
	check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", n), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer tty.Close()

	if cmd.Stdin == nil {
		cmd.Stdin = tty
	}
	cmd.Stdout, cmd.Stderr = tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	p.start(cmd)
	return person
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const prompt = "[y/N] "

	cmd := p.command("call", "echo", `{"text": "\u001b[2J\rhidden"}`)
	if shown := readUntil(t, p.onTerminal(cmd), "\r\n"); shown != `\x1b[2J\rhidden`+"\r\n" {
		t.Errorf("the terminal got %q", shown)
	}
	p.finish(cmd, exitOK)

	// Here the call's arguments come from a pipe, and the approval is typed at the terminal.
	cmd = p.command("call", "fail", "-")
	cmd.Stdin = strings.NewReader(`{"text": "approved"}`)
	person := p.onTerminal(cmd)
	readUntil(t, person, prompt)
	fmt.Fprint(person, "Yes\n")
	readUntil(t, person, "(recoverable)\r\napproved")
	p.finish(cmd, exitFailed)

	// Keys that were typed before an approval question must not answer it. The command waits for its piped
	// arguments, so the test can type first.
	arguments, send := io.Pipe()
	cmd = p.command("call", "fail", "-")
	cmd.Stdin = arguments
	person = p.onTerminal(cmd)
	fmt.Fprint(person, "yes\n")
	readUntil(t, person, "yes")
	fmt.Fprint(send, `{"text": "approved"}`)
	send.Close()
	readUntil(t, person, prompt)
	fmt.Fprint(person, "no\n")
	readUntil(t, person, "governance_denied")
	p.finish(cmd, exitFailed)

	for key, kind := range map[string]string{"\x03": "user_interrupt", "\x04": "governance_denied", "\n": "governance_denied"} {
		cmd = p.command("call", "fail", `{"text": "a\u202eb"}`)
		person = p.onTerminal(cmd)
		if shown := readUntil(t, person, prompt); !strings.Contains(shown, `"text": "a\u202eb"`) {
			t.Errorf("the question hides part of the arguments: %q", shown)
		}
		fmt.Fprint(person, key)
		readUntil(t, person, kind)
		p.finish(cmd, exitFailed)
	}
}
