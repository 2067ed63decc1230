package journal_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

const childEnv = "JOURNAL_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		fmt.Fprintln(os.Stderr, count(os.Args[1], os.Args[2]))
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

// count is the main function of a child process. It logs events until it is killed, and prints the number of
// each event once that is stored.
func count(dir, id string) error {
	ctx := context.Background()
	db, err := pebblestore.Open(dir, pebblestore.Options{})
	if err != nil {
		return err
	}
	w, err := journal.Open(ctx, db, db.Locks(), journal.Session{ID: id})
	for err == nil {
		seq := w.Append(note("child"))
		err = w.Flush(ctx)
		if err == nil {
			_, err = fmt.Println(seq)
		}
	}
	return err
}

// startCounter starts a child process that runs count, and returns once the child has stored an event. kill
// ends the child and returns the last number that the child printed.
func startCounter(t *testing.T, dir, id string) (pid int, kill func() uint64) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, dir, id)
	cmd.Env, cmd.Stderr = append(os.Environ(), childEnv+"=1"), os.Stderr
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	lines := bufio.NewScanner(out)
	if !lines.Scan() {
		t.Fatalf("the child stored nothing: %v", cmd.Wait())
	}
	return cmd.Process.Pid, func() uint64 {
		must(t, cmd.Process.Kill())
		last := lines.Text()
		for lines.Scan() {
			last = lines.Text()
		}
		_ = cmd.Wait()
		seq, err := strconv.ParseUint(last, 10, 64)
		must(t, err)
		return seq
	}
}

// In each round a child process holds the store and writes the session "child". The child is killed while
// this process is writing the session "parent".
func TestLogsAreGaplessAcrossKilledHolders(t *testing.T) {
	const rounds, each = 4, 60
	dir := t.TempDir()
	for round := range uint64(rounds) {
		_, kill := startCounter(t, dir, "child")
		db := openStore(t, dir, nil)
		w := openLog(t, db, "parent")
		begun, done := make(chan struct{}), make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < each && err == nil; i++ {
				w.Append(note("parent"))
				err = w.Flush(t.Context())
				if i == 0 {
					close(begun)
				}
			}
			done <- err
		}()
		<-begun
		acknowledged := kill()
		must(t, <-done)
		must(t, w.Close())

		if got := notes(t, journal.Read(t.Context(), db, "parent", 0), 0); uint64(len(got)) != (round+1)*each {
			t.Errorf("round %d: the survivor has %d events", round, len(got))
		}
		if got := notes(t, journal.Read(t.Context(), db, "child", 0), 0); uint64(len(got)) < acknowledged {
			t.Errorf("round %d: %d events are left of the %d that were acknowledged", round, len(got), acknowledged)
		}
		must(t, db.Close())
	}
}

func TestOneProcessOwnsASessionAndAnotherFollowsIt(t *testing.T) {
	dir := t.TempDir()
	pid, kill := startCounter(t, dir, "s")
	db := openStore(t, dir, nil)
	_, err := journal.Open(t.Context(), db, db.Locks(), journal.Session{ID: "s"})
	if want := fmt.Sprint("session s is in use: held by process ", pid); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("a second owner got %v, want %q", err, want)
	}
	sweep := func(dryRun bool, want int) {
		t.Helper()
		if n, err := db.Locks().Sweep(t.Context(), dryRun); n != want || err != nil {
			t.Errorf("Sweep = %d, %v, want %d", n, err, want)
		}
	}
	sweep(false, 0)

	var seen, acknowledged uint64
	for e, err := range journal.Follow(t.Context(), db, db.Locks(), "s", 0) {
		must(t, err)
		seen++
		if e.Seq != seen {
			t.Fatalf("event %d stands where %d belongs", e.Seq, seen)
		}
		if seen == 500 {
			acknowledged = kill()
		}
	}
	if seen < max(acknowledged, 500) {
		t.Errorf("following ended at %d of %d events", seen, acknowledged)
	}
	sweep(true, 1)
	sweep(false, 1)
	sweep(false, 0)
	if seq := openLog(t, db, "s").Append(note("next")); seq != seen+1 {
		t.Errorf("the next owner goes on at %d, after %d", seq, seen)
	}
}
