package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

// startCounter starts a child that keeps incrementing key through a detached holder. The child has its own
// process group, as a shell's job does.
func startCounter(t *testing.T, dir, key string, inherited ...*os.File) *child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", dir, key)
	cmd.Env, cmd.ExtraFiles = []string{childEnv + "=detached"}, inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return start(t, cmd)
}

// reach reads the counter's output up to the value n, and fails if a value is repeated or skipped. A lost
// write would repeat one, and a doubled write would skip one.
func (c *child) reach(t *testing.T, n int) {
	t.Helper()
	for c.last < n {
		c.last++
		if !c.out.Scan() || c.out.Text() != fmt.Sprint(c.last, false) {
			t.Fatalf("the counter printed %q, want %d from a process that is not the holder", c.out.Text(), c.last)
		}
	}
}

// suspend stops the counter's whole process group, as Ctrl-Z does to a shell's job.
func (c *child) suspend(t *testing.T) {
	t.Helper()
	must(t, unix.Kill(-c.Process.Pid, unix.SIGSTOP))
	_, err := unix.Wait4(c.Process.Pid, nil, unix.WUNTRACED, nil)
	must(t, err)
}

func stored(t *testing.T, db *DB, key string) int {
	t.Helper()
	value, err := db.Get(t.Context(), key)
	must(t, err)
	n, err := strconv.Atoi(string(value))
	must(t, err)
	return n
}

func TestSuspendedStarterStallsNobodyAndGoesOn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long ", 30))
	c := startCounter(t, dir, "job")
	c.reach(t, 1)
	db := open(t, dir, Options{Detach: true})
	for round := range 30 {
		c.suspend(t)
		n, err := increment(t.Context(), db, "other", true)
		if err != nil || n != round+1 {
			t.Fatalf("beside a suspended job, increment = %d, %v", n, err)
		}
		if round == 15 {
			// The suspended counter's request in flight now outlasts its timeout.
			time.Sleep(counterTimeout + counterTimeout/10)
		}
		at := stored(t, db, "job")
		must(t, unix.Kill(-c.Process.Pid, unix.SIGCONT))
		c.reach(t, at+3)
	}
	must(t, c.Process.Kill())
	_ = c.Wait()
}

func TestDetachedHolderIsKilledAgainAndAgain(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{Detach: true})
	must(t, db.Apply(t.Context(), store.Batch{}))
	var wg sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	progress := make(chan struct{})
	for i := range 3 {
		writer := open(t, dir, Options{Detach: true})
		wg.Go(func() {
			for want := 1; ctx.Err() == nil; want++ {
				if n, err := increment(t.Context(), writer, fmt.Sprint(i), want%4 == 0); n != want || err != nil {
					t.Errorf("increment = %d, %v, want %d", n, err, want)
					stop()
				}
				select {
				case progress <- struct{}{}:
				case <-ctx.Done():
				}
			}
		})
	}
	for range 6 {
		for range 30 {
			select {
			case <-progress:
			case <-ctx.Done():
			}
		}
		pid := db.lockOwner().PID
		if pid == 0 || pid == os.Getpid() {
			t.Errorf("the store is held by process %d", pid)
			break
		}
		must(t, unix.Kill(pid, unix.SIGKILL))
	}
	stop()
	wg.Wait()
}

func TestDetachedHolderEndsWithItsLastClient(t *testing.T) {
	dir := t.TempDir()
	starter, other := open(t, dir, Options{Detach: true}), open(t, dir, Options{Detach: true})
	must(t, starter.Apply(t.Context(), put("a", "v")))
	must(t, other.Apply(t.Context(), put("b", "v")))
	pid := starter.lockOwner().PID
	if session, err := unix.Getsid(pid); err != nil || session != pid {
		t.Errorf("holder %d is in session %d, %v", pid, session, err)
	}
	must(t, starter.Close())
	wantKeys(t, other, "a", "b")
	if now := other.lockOwner().PID; now != pid {
		t.Errorf("the holder changed from %d to %d when its starter left", pid, now)
	}
	must(t, other.Close())
	if held, err := statedir.InUse(other.dir, lockName); held || err != nil {
		t.Errorf("after the last Close, the lock is held: %v, %v", held, err)
	}

	alone := open(t, dir, Options{Detach: true})
	wantKeys(t, alone, "a", "b")
	pid = alone.lockOwner().PID
	must(t, alone.Close())
	if err := unix.Kill(pid, 0); !errors.Is(err, unix.ESRCH) {
		t.Errorf("after its only client's Close, signalling the holder = %v", err)
	}
}

func TestDetachedHolderKeepsNothingOfAKilledStarter(t *testing.T) {
	dir := t.TempDir()
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	c := startCounter(t, dir, "job", w, w, w)
	must(t, w.Close())
	c.reach(t, 1)
	db := open(t, dir, Options{Detach: true})
	wantKeys(t, db, "job")
	if environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", db.lockOwner().PID)); err != nil || len(environment) > 0 {
		t.Errorf("the holder's environment is %q, %v", environment, err)
	}
	must(t, c.Process.Kill())
	_, err = io.ReadAll(r) // This read ends only if the holder has closed its inherited copy of the pipe.
	must(t, err)
	must(t, db.Close())

	c = startCounter(t, dir, "next")
	c.reach(t, 1)
	conn, err := dial(t.Context(), db.dir)
	must(t, err)
	defer conn.Close()
	must(t, c.Process.Kill())
	_, _ = io.Copy(io.Discard, conn) // This read ends when the holder exits.
	wantKeys(t, open(t, dir, Options{}), "job", "next")
}

func TestDetachedHolderThatCannotOpenLeavesTheCause(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{Detach: true})
	newer := filepath.Join(db.dataDir(), formatPrefix+"99")
	must(t, os.MkdirAll(db.dataDir(), 0o700))
	must(t, os.WriteFile(newer, nil, 0o600))
	wantError(t, db.Apply(t.Context(), put("k", "v")), "has format 99", "upgrade frockhost")

	must(t, os.Remove(newer))
	must(t, db.Apply(t.Context(), put("k", "v")))
	if db.holder.Load() != nil {
		t.Error("after a failure, the DB holds the store itself")
	}
}

func TestDetachedClientJoinsAHolderThatIsACommand(t *testing.T) {
	dir := t.TempDir()
	holder, _ := pair(t, dir, Options{})
	db := open(t, dir, Options{Detach: true})
	must(t, db.Apply(t.Context(), put("before", "v")))
	must(t, holder.Close())
	must(t, db.Apply(t.Context(), put("later", "v")))
	wantKeys(t, db, "before", "later")
}
