package pebblestore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

type child struct {
	*exec.Cmd
	in   io.Writer
	out  *bufio.Scanner
	last int // last is the latest value that reach has read.
}

func startChild(t *testing.T, dir, counter string) *child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", dir, counter)
	cmd.Env = append(os.Environ(), childEnv+"=1")
	return start(t, cmd)
}

func start(t *testing.T, cmd *exec.Cmd) *child {
	t.Helper()
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return &child{Cmd: cmd, in: in, out: bufio.NewScanner(out)}
}

func (c *child) write(key string) error {
	if _, err := fmt.Fprintln(c.in, key); err != nil {
		return err
	}
	if !c.out.Scan() {
		return io.ErrUnexpectedEOF
	}
	if c.out.Text() != "<nil>" {
		return errors.New(c.out.Text())
	}
	return nil
}

// Eight processes each increment their own key, while one holder after another is killed. A lost write would
// make a process repeat a number. A batch that was applied twice would fail its own condition, and make the
// process skip a number.
func TestHolderIsKilledAgainAndAgain(t *testing.T) {
	const writers, kills = 8, 15
	type event struct {
		counter, line string
		ended         bool
	}
	dir := filepath.Join(t.TempDir(), strings.Repeat("état partagé ", 14))
	events := make(chan event)
	children, last := map[string]*child{}, map[string]int{}
	addWriter := func() {
		counter := fmt.Sprint("counter/", len(children))
		c := startChild(t, dir, counter)
		children[counter] = c
		go func() {
			for c.out.Scan() {
				events <- event{counter: counter, line: c.out.Text()}
			}
			events <- event{counter: counter, ended: true}
		}()
	}
	killed := map[string]bool{}
	kill := func(counter string) {
		killed[counter] = true
		_ = children[counter].Process.Kill()
	}
	for range writers {
		addWriter()
	}
	for ended, served := 0, 0; ended < len(children); {
		e := <-events
		if e.ended {
			ended++
			if !killed[e.counter] {
				t.Errorf("the writer of %s ended by itself", e.counter)
			}
			continue
		}
		n, isHolder, _ := strings.Cut(e.line, " ")
		last[e.counter]++
		if n != strconv.Itoa(last[e.counter]) {
			t.Errorf("%s: acknowledged %s, want %d", e.counter, n, last[e.counter])
			last[e.counter], _ = strconv.Atoi(n)
		}
		switch {
		case isHolder == "false":
			served++
		case served < 100 || killed[e.counter]:
		case len(killed) < kills:
			served = 0
			kill(e.counter)
			addWriter()
		default:
			for counter := range children {
				kill(counter)
			}
		}
	}

	for _, c := range children {
		_ = c.Wait()
	}
	db := open(t, dir, Options{})
	for counter, acknowledged := range last {
		value, err := db.Get(t.Context(), counter)
		must(t, err)
		// One more batch may have been in flight when its sender was killed.
		if n, _ := strconv.Atoi(string(value)); n != acknowledged && n != acknowledged+1 {
			t.Errorf("%s = %d, but %d were acknowledged", counter, n, acknowledged)
		}
	}
}

func TestUnsyncedBatchSurvivesKill(t *testing.T) {
	dir := t.TempDir()
	holder := startChild(t, dir, "")
	must(t, holder.write("own"))
	db := open(t, dir, Options{})
	must(t, db.Apply(t.Context(), put("served", "v")))
	must(t, holder.Process.Kill())
	wantKeys(t, db, "own", "served")
}

func TestStoppedHolderIsNamed(t *testing.T) {
	dir := t.TempDir()
	holder := startChild(t, dir, "")
	must(t, holder.write("before"))
	patient, impatient := open(t, dir, Options{}), open(t, dir, Options{Timeout: 50 * time.Millisecond})
	// This read opens a connection, so that the next request does reach the stopped holder's socket.
	wantKeys(t, patient, "before")

	pid := holder.Process.Pid
	must(t, holder.Process.Signal(unix.SIGSTOP))
	_, err := unix.Wait4(pid, nil, unix.WUNTRACED, nil)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for _, err := range []error{patient.Apply(ctx, put("late", "v")), impatient.Apply(t.Context(), put("late", "v"))} {
		wantError(t, err, fmt.Sprintf("held by process %d,", pid), "resume it")
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v is not a deadline error", err)
		}
	}

	must(t, holder.Process.Signal(unix.SIGCONT))
	must(t, patient.Apply(t.Context(), put("later", "v")))
	wantKeys(t, patient, "before", "later")
}

// A limit on the size of files makes the kernel cut a write short and fail the
// rest, as a full disk does.
func TestKernelRefusesWrites(t *testing.T) {
	dir := t.TempDir()
	holder := startChild(t, dir, "")
	must(t, holder.write("a"))
	var limit unix.Rlimit
	must(t, unix.Prlimit(holder.Process.Pid, unix.RLIMIT_FSIZE, nil, &limit))
	db := open(t, dir, Options{})

	for _, size := range []uint64{1500, 100, 0} {
		must(t, unix.Prlimit(holder.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: limit.Max}, nil))
		wantError(t, holder.write("lost"), unix.EFBIG.Error())
		wantKeys(t, db, "a")
	}
	must(t, unix.Prlimit(holder.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
	must(t, holder.write("b"))
	must(t, holder.Process.Kill())
	wantKeys(t, db, "a", "b")
}

func TestCloseLeavesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	descriptors := func() (n int) {
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) || strings.HasPrefix(target, "socket:") {
				n++
			}
		}
		return n
	}
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	before := descriptors()
	holder, client := pair(t, dir, Options{})
	must(t, client.Apply(t.Context(), put("k", "v")))
	holder.holder.Load().engine.disk.guard.fail(unix.ENOSPC)
	must(t, client.Apply(t.Context(), put("after a reopening", "v")))
	if descriptors() <= before {
		t.Fatal("an open store shows no descriptors")
	}
	must(t, errors.Join(client.Close(), holder.Close()))
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors, and %d before Open", after, before)
	}
}
