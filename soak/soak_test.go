//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	duration = flag.Duration("soak", 0, "go on with the faults for this long, and not only until each has happened")
	seed     = flag.Uint64("seed", 1, "the seed of the faults' order and of the callers' requests")
)

func TestMain(m *testing.M) {
	if file := os.Getenv(envEmbed); file != "" {
		if err := embed(file); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0) // If the race detector has found a race, it changes this exit status.
	}
	m.Run()
}

// A soak holds the hosts under test and the record of what is done to them. It needs no lock: only one
// goroutine at a time starts processes and replaces the store's holder, only one edits the composition, and
// only the test's own uses rng.
type soak struct {
	project project
	rng     *rand.Rand
	ledger  ledger
	abort   context.CancelCauseFunc

	serve, api *testHost
	revision   int // revision is the number that was last written in the composition's config.

	starter        *testHost
	starterTemp    string
	starterCallers sync.WaitGroup
	// interrupted counts the writes that the two long-running hosts had open when the store's process was killed.
	interrupted int64
	processes   []*process
}

func TestSoak(t *testing.T) {
	// Every wait has its own limit. This timer bounds the whole test, which make soak runs with no timeout.
	defer time.AfterFunc(2**duration+10*patience, func() { panic("the soak hangs") }).Stop()
	ctx, abort := context.WithCancelCause(t.Context())
	s := &soak{project: newProject(t), rng: rand.New(rand.NewPCG(*seed, 0)), abort: abort, starterTemp: t.TempDir()}
	s.ledger.faults = map[string]int{}
	defer s.tearDown(t)

	// The first host to use the store starts the process that holds it. That must be the host that the test will
	// kill, so it is started before the others.
	must(t, s.replaceHolder(ctx, false))
	var embedder embedding
	var err error
	s.api, embedder, err = s.startEmbedder("api", t.TempDir())
	must(t, err)
	s.serve, err = s.startServer(ctx, "serve", mainFile, t.TempDir())
	must(t, err)

	underLoad := func(work func() error) {
		t.Helper()
		stop := s.load(ctx)
		err := work()
		if err != nil {
			abort(err)
		}
		stop()
		must(t, err)
	}
	underLoad(func() error { return s.progress(ctx, 4*callersPerHost) })
	// Replacing the process that holds the store empties the hosts' pools of connections to it, before each host's
	// use of resources is measured as the baseline for leaks.
	must(t, s.replaceHolder(ctx, false))
	baselines := map[*testHost]usage{}
	for _, h := range s.lasting() {
		baselines[h], err = h.baseline(ctx)
		must(t, err)
	}

	underLoad(func() error { return s.abuse(ctx, time.Now().Add(*duration)) })
	for _, h := range s.lasting() {
		end, err := s.returnTo(ctx, h, baselines[h])
		if err != nil {
			t.Error(err)
		}
		t.Logf("%-5s before: %v", h.name, baselines[h])
		t.Logf("%-5s after:  %v", h.name, end)
	}

	var calm time.Time
	underLoad(func() error {
		if err := s.abandonStore(ctx); err != nil {
			return err
		}
		calm = time.Now()
		if err := s.progress(ctx, 4*callersPerHost); err != nil {
			return err
		}
		if err := s.drain(ctx); err != nil {
			return fmt.Errorf("drain: %w", err)
		}
		// The remaining host must go on working, even if the host that has just exited had started the store's
		// process.
		return s.progress(ctx, 2*callersPerHost)
	})
	must(t, s.api.end(ctx, embedder.Close))
	must(t, s.api.err)
	must(t, context.Cause(ctx))
	if pid := s.project.holderPID(); pid != 0 {
		t.Errorf("process %d holds the store, though every host has ended", pid)
	}
	s.audit(t, calm)
}

func (s *soak) lasting() []*testHost { return []*testHost{s.serve, s.api} }

func (s *soak) newRand() *rand.Rand { return rand.New(rand.NewPCG(s.rng.Uint64(), 0)) }

func (s *soak) start(name, temp string, cmd *exec.Cmd) (*process, error) {
	p, err := start(name, temp, cmd)
	if err == nil {
		s.processes = append(s.processes, p)
	}
	return p, err
}

func (s *soak) tearDown(t *testing.T) {
	t.Helper()
	s.abort(nil)
	if pid := s.project.holderPID(); isHolder(pid) {
		// If a fault left the store's process suspended, it is continued, or it could not exit when the hosts do.
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	for _, p := range s.processes {
		p.kill()
		if t.Failed() && (p.name != "starter" || s.starter == nil || p == s.starter.process) {
			t.Logf("%s ended its log with:\n%s", p.name, p.log.tail())
		}
	}
	s.starterCallers.Wait()
}

// audit compares what the callers saw with the logs and the store, and reports the totals. Every host must
// have ended.
func (s *soak) audit(t *testing.T, calm time.Time) {
	t.Helper()
	report := findings{}
	s.ledger.auditAnswers(report, calm, s.lasting())

	stored := traces{}
	sessions, events, err := stored.readLogs(t.Context(), s.project.path(mainFile), report)
	must(t, err)
	// This command also removes the temporary files of the last host that was killed, as every new host does.
	dump := s.project.frockhost("call", "-f", starterFile, "worker_dump")
	dump.Env, dump.Stderr = environment(s.starterTemp), t.Output()
	out, err := dump.Output()
	must(t, err)
	writes := strings.Fields(string(out))
	for _, nonce := range writes {
		stored.of(nonce).applied++
	}
	s.auditState(report, stored)
	for _, temp := range []string{s.serve.temp, s.api.temp, s.starterTemp} {
		for _, path := range filesIn(temp) {
			report.add("a temporary file is left", path)
		}
	}

	outcomes := map[string]map[string]int{"serve": {}, "api": {}, "starter": {}}
	for _, c := range s.ledger.calls {
		outcomes[c.host.name][c.outcome()]++
	}
	t.Logf("seed %d, %d calls", *seed, len(s.ledger.calls))
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("  %-7s %s", name+":", tally(outcomes[name]))
	}
	t.Logf("faults: %s", tally(s.ledger.faults))
	t.Logf("read back: %d events of %d sessions, and %d writes; %d were open when a holder died", events, sessions, len(writes), s.interrupted)
	for _, problem := range slices.Sorted(maps.Keys(report)) {
		cases := report[problem]
		t.Errorf("%s (%d):\n%s", problem, len(cases), strings.Join(cases[:min(len(cases), 5)], "\n"))
	}
}

// findings maps each kind of problem that the audit found to its examples.
type findings map[string][]string

func (f findings) add(problem string, example any) {
	f[problem] = append(f[problem], fmt.Sprint(example))
}

func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}
