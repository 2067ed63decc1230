//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A fault is one kind of harm to the running hosts. inject does the harm, and returns once the hosts have
// recovered.
type fault struct {
	name   string
	inject func(context.Context, *rand.Rand) error
}

// abuse injects faults from four schedules at the same time. Each schedule goes through all of its faults
// once, and then repeats them until the time is up.
func (s *soak) abuse(ctx context.Context, until time.Time) error {
	holder := fault{"holder killed", func(ctx context.Context, _ *rand.Rand) error { return s.replaceHolder(ctx, true) }}
	var schedules sync.WaitGroup
	for _, faults := range [][]fault{
		s.pluginFaults(s.serve),
		s.pluginFaults(s.api),
		{{"config changed", s.changeConfig}, {"file broken", s.breakFile}},
		{holder, holder, {"host suspended", s.suspendStarter}},
	} {
		rng := s.newRand()
		schedules.Go(func() {
			for round := 0; ; round++ {
				for _, i := range rng.Perm(len(faults)) {
					if round > 0 && time.Now().After(until) {
						return
					}
					// Between faults the hosts must answer some calls. A goroutine that has few faults to inject
					// waits for more calls, so that all of them take about as long.
					err := s.progress(ctx, int64(1+rng.IntN(200/len(faults))))
					if err == nil {
						err = faults[i].inject(ctx, rng)
					}
					if err != nil {
						s.abort(fmt.Errorf("%s: %w", faults[i].name, err))
						return
					}
					s.ledger.count(faults[i].name)
				}
			}
		})
	}
	schedules.Wait()
	return context.Cause(ctx)
}

func (s *soak) pluginFaults(h *testHost) []fault {
	kill := func(pkg string) fault {
		return fault{"plugin killed", func(ctx context.Context, _ *rand.Rand) error {
			defer s.ledger.outage(h, pkg)()
			return h.replacePlugin(ctx, pkg, syscall.SIGKILL)
		}}
	}
	return []fault{
		kill(worker), kill(relay), kill(guard),
		{"plugin stopped", func(ctx context.Context, _ *rand.Rand) error {
			defer s.ledger.outage(h, brief)()
			return h.replacePlugin(ctx, brief, syscall.SIGSTOP)
		}},
		{"plugin paused", h.pausePlugin},
		{"log flooded", h.flood},
		{"memory exhausted", func(ctx context.Context, _ *rand.Rand) error {
			defer s.ledger.outage(h, worker)()
			return h.exhaustMemory(ctx)
		}},
	}
}

// signalPlugin sends a signal to the process that serves the package pkg, and returns that process. It tries
// again if a reload has just ended the process.
func (h *testHost) signalPlugin(ctx context.Context, pkg string, signal syscall.Signal) (victim *os.Process, _ error) {
	_, err := h.awaitStatus(ctx, pkg, func(status pluginStatus) (err error) {
		victim, err = h.child(status.PID)
		if err != nil {
			return err
		}
		return victim.Signal(signal)
	})
	return victim, err
}

// replacePlugin signals a package's process, and waits until the host has got rid of it and started another.
func (h *testHost) replacePlugin(ctx context.Context, pkg string, signal syscall.Signal) error {
	victim, err := h.signalPlugin(ctx, pkg, signal)
	if err != nil {
		return err
	}
	_, err = h.awaitStatus(ctx, pkg, func(status pluginStatus) error {
		return unless(status.PID != victim.Pid && !h.isParentOf(victim.Pid), "%s still has process %d of %s", h.name, victim.Pid, pkg)
	})
	return errors.Join(err, victim.Release())
}

// pausePlugin stops a plugin's process for up to 1.5 s. That sometimes outlasts the second after which a host
// replaces a process that ignores a cancellation.
func (h *testHost) pausePlugin(ctx context.Context, rng *rand.Rand) error {
	victim, err := h.signalPlugin(ctx, []string{worker, relay, guard}[rng.IntN(3)], syscall.SIGSTOP)
	if err != nil {
		return err
	}
	time.Sleep(time.Duration(rng.IntN(1500)) * time.Millisecond)
	_ = victim.Signal(syscall.SIGCONT) // The signal fails if the host has already ended the process.
	return victim.Release()
}

func (h *testHost) flood(ctx context.Context, _ *rand.Rand) error {
	before, began := h.log.size(), time.Now()
	a, err := h.probe(ctx, "worker_flood")
	if err != nil {
		return err
	}
	// A host logs a burst of 200 lines of a plugin's output, and then 100 a second. The check allows twice
	// that.
	lines, allowed := bytes.Count(h.log.since(before), []byte("~~~~\n")), 400+int(200*time.Since(began).Seconds())
	return errors.Join(
		unless(a.Kind == "", "%s answers %s: %s", h.name, a.Kind, a.Content),
		unless(lines <= allowed, "%s logged %d lines, and may log %d", h.name, lines, allowed))
}

func (h *testHost) exhaustMemory(ctx context.Context) error {
	a, err := h.probe(ctx, "worker_hog")
	if err != nil {
		return err
	}
	if !strings.Contains(a.Content, "limits.memory") {
		return fmt.Errorf("%s does not name the limit, but answers %s: %s", h.name, a.Kind, a.Content)
	}
	_, err = h.awaitStatus(ctx, worker, anyStatus)
	return err
}

func (s *soak) changeConfig(ctx context.Context, _ *rand.Rand) error {
	s.revision++
	if err := s.project.save(mainFile, fmt.Sprintf(mainComposition, s.revision)); err != nil {
		return err
	}
	for _, h := range s.lasting() {
		if _, err := h.awaitStatus(ctx, worker, func(status pluginStatus) error {
			return unless(status.Revision == s.revision, "%s serves revision %d, not %d", h.name, status.Revision, s.revision)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) breakFile(ctx context.Context, rng *rand.Rand) error {
	offsets := map[*testHost]int{s.serve: s.serve.log.size(), s.api: s.api.log.size()}
	if err := s.project.save(mainFile, "version: 1\npackages: [{source: "); err != nil {
		return err
	}
	for h, offset := range offsets {
		if err := await(ctx, func() error {
			return unless(bytes.Contains(h.log.since(offset), []byte("the last valid one stays")), "%s does not report the file", h.name)
		}); err != nil {
			return err
		}
	}
	if err := s.progress(ctx, callersPerHost); err != nil {
		return err
	}
	return s.changeConfig(ctx, rng)
}

// suspendStarter suspends the host that started the store's process, until the other hosts have made progress
// without it.
func (s *soak) suspendStarter(ctx context.Context, _ *rand.Rand) error {
	err := s.starter.pause(ctx)
	if err == nil {
		err = s.progress(ctx, 2*callersPerHost)
	}
	answered := s.starter.ended.Load()
	s.starter.resume()
	if err != nil {
		return err
	}
	return await(ctx, func() error { return unless(s.starter.ended.Load() > answered, "the continued host answers no write") })
}

// replaceHolder kills the process that holds the store and the host that started it, and has a new host start
// the next holder.
func (s *soak) replaceHolder(ctx context.Context, underLoad bool) error {
	next, err := s.startServer(ctx, "starter", starterFile, s.starterTemp)
	if err != nil {
		return err
	}
	defer s.ledger.handover()()
	if s.starter != nil {
		if err := s.stallHolder(ctx, underLoad); err != nil {
			return err
		}
		for _, h := range s.lasting() {
			defer h.resume()
			if err := h.pause(ctx); err != nil {
				return err
			}
		}
		if err := s.killHolder(ctx); err != nil {
			return err
		}
	}
	s.starter = next
	rng := rand.New(rand.NewPCG(*seed, uint64(len(s.processes))))
	s.starterCallers.Go(func() { s.team(ctx, next, 2, onlyWrites, rng, new(atomic.Bool)) })
	return await(ctx, func() error { return unless(next.ended.Load() > 0, "the new starter answers no write") })
}

// stallHolder suspends the process that holds the store, wherever it is in its work. When it is killed later,
// the hosts see it die at that very point, with all that they have sent since unanswered.
func (s *soak) stallHolder(ctx context.Context, underLoad bool) error {
	holder := s.project.holderPID()
	if !s.starter.isParentOf(holder) {
		return fmt.Errorf("the store is held by process %d, which the starter has not started", holder)
	}
	if err := pause(ctx, "the holder", holder); err != nil || !underLoad {
		return err
	}
	return await(ctx, func() error {
		return unless(s.serve.writing.Load() >= 2 && s.api.writing.Load() >= 2, "a host has no writes in flight")
	})
}

func (s *soak) killHolder(ctx context.Context) error {
	s.starter.leaving.Store(true)
	// The host that started the store's process is suspended before that process is killed, or it would start a
	// replacement.
	if err := s.starter.pause(ctx); err != nil {
		return err
	}
	s.interrupted += s.serve.writing.Load() + s.api.writing.Load()
	if err := syscall.Kill(s.project.holderPID(), syscall.SIGKILL); err != nil {
		return err
	}
	defer s.starterCallers.Wait()
	return s.starter.end(ctx, s.starter.cmd.Process.Kill)
}

// abandonStore kills the process that holds the store, and leaves the two lasting hosts to race to start the
// next.
func (s *soak) abandonStore(ctx context.Context) error {
	defer s.ledger.handover()()
	if err := s.stallHolder(ctx, true); err != nil {
		return err
	}
	if err := s.killHolder(ctx); err != nil {
		return err
	}
	s.ledger.count("holder killed")
	return s.progress(ctx, 2*callersPerHost)
}

// drain sends SIGTERM to `frockhost serve` while it is under load and has a slow call in flight, and checks
// that the slow call finishes.
func (s *soak) drain(ctx context.Context) error {
	h := s.serve
	in, err := h.open(ctx)
	if err != nil {
		return err
	}
	nonce := s.ledger.nonce()
	slow := make(chan *call, 1)
	go func() {
		slow <- s.ledger.call(ctx, h, in, request{Tool: "worker_echo", Args: toolArgs{Nonce: nonce, Wait: slowWait}})
	}()
	if _, err := h.awaitStatus(ctx, worker, func(status pluginStatus) error {
		return unless(status.Slow > 0 || len(slow) > 0, "the slow call has not started")
	}); err != nil {
		return err
	}
	h.leaving.Store(true)
	if err := h.end(ctx, func() error { return h.cmd.Process.Signal(syscall.SIGTERM) }); err != nil {
		return err
	}
	s.ledger.count("drained")
	c := <-slow
	return errors.Join(h.err, unless(c.outcome() == "ok", "a call in flight at SIGTERM did not finish: %v", c))
}
