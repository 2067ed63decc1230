//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/soak/internal/actor"
)

const (
	callersPerHost    = 32
	callersPerSession = 4
	callsPerSession   = 120
)

// A subject is a host under test.
type subject struct {
	*process
	door
	ended   atomic.Int64 // calls of the load
	writing atomic.Int64 // writes that are open
	leaving atomic.Bool  // set before it is told to stop, or killed
}

// A door is the way into a host.
type door interface {
	open(context.Context) (session, error)
	runtime(context.Context) (runtimeUsage, error)
}

// A session is safe for concurrent calls. The error of one says that it got no answer.
type session interface {
	call(context.Context, request) (answer, error)
	close(context.Context) error
}

type request struct {
	Tool        string
	Args        actor.Args
	CancelAfter time.Duration
	// Leave has an HTTP client cancel by dropping its connection.
	Leave bool
}

// An answer with no kind is a success.
type answer struct {
	Content string
	Kind    sdk.ErrorKind
}

func (r request) writes() bool { return r.Tool == "worker_write" || r.Tool == "relay_tell" }

// want returns the content of a success.
func (r request) want() string {
	if r.Tool == "brief_echo" {
		return r.Args.Nonce
	}
	return r.Args.Nonce + r.Args.Pad + actor.Stamp(r.Args.Nonce)
}

// A mix chooses a caller's next request.
type mix func(rng *rand.Rand, nonce string) request

func everything(rng *rand.Rand, nonce string) request {
	r := request{Tool: "worker_echo", Args: actor.Args{Nonce: nonce}}
	switch n := rng.IntN(100); {
	case n < 15:
		r.Tool = "worker_write"
	case n < 20:
		r.Tool, r.Args.Via = "relay_tell", "worker_write"
	case n < 35:
		r.Tool, r.Args.Via = "relay_ask", "worker_echo"
	}
	switch n := rng.IntN(1000); {
	case n < 40:
		r.Args.Deny = r.Args.Via == ""
	case n < 120:
		r.CancelAfter, r.Leave = time.Duration(1+rng.IntN(20_000))*time.Microsecond, n < 60
		r.Args.Wait = 200 * time.Millisecond
	case r.writes():
	case n < 128:
		r.Args.Pad = strings.Repeat(nonce, 64<<10/len(nonce))
	case n < 129 && *duration > 0: // it would take most of the short form's time under the race detector
		r.Args.Pad = strings.Repeat(nonce, 2<<20/len(nonce))
	}
	return r
}

// withBrief is for few callers, or a stopped process would soon hold them all.
func withBrief(rng *rand.Rand, nonce string) request {
	if rng.IntN(3) == 0 {
		return request{Tool: "brief_echo", Args: actor.Args{Nonce: nonce}}
	}
	return everything(rng, nonce)
}

// onlyWrites is for a host that will be killed, which may lose the last events of other calls.
// It goes on while the others rest, so it takes its time.
func onlyWrites(rng *rand.Rand, nonce string) request {
	time.Sleep(time.Duration(rng.IntN(40)) * time.Millisecond)
	return request{Tool: "worker_write", Args: actor.Args{Nonce: nonce}}
}

// load has all their callers call the lasting hosts, until stop is called. That waits for their answers.
func (s *soak) load(ctx context.Context) (stop func()) {
	var stopped atomic.Bool
	var teams sync.WaitGroup
	for _, h := range s.lasting() {
		for i := range callersPerHost / callersPerSession {
			choose := everything
			if i == 0 {
				choose = withBrief
			}
			rng := s.newRand()
			teams.Go(func() { s.team(ctx, h, callersPerSession, choose, rng, &stopped) })
		}
	}
	return func() {
		stopped.Store(true)
		teams.Wait()
	}
}

// team has some callers share one session after another, until stopped is set or the host leaves.
func (s *soak) team(ctx context.Context, h *subject, callers int, choose mix, rng *rand.Rand, stopped *atomic.Bool) {
	var gone atomic.Bool
	going := func() bool { return ctx.Err() == nil && !stopped.Load() && !gone.Load() }
	for going() {
		err := h.within(ctx, func(in session) error {
			var calls atomic.Int64
			var team sync.WaitGroup
			for range callers {
				rng := rand.New(rand.NewPCG(rng.Uint64(), 0))
				team.Go(func() {
					for going() && calls.Add(1) <= callsPerSession {
						if c := s.ledger.call(ctx, h, in, choose(rng, s.ledger.nonce())); c.hostLeft && c.err != nil || c.turnedAway() {
							gone.Store(true)
						}
						h.ended.Add(1)
					}
				})
			}
			team.Wait()
			return nil
		})
		if err != nil {
			if !h.leaving.Load() {
				s.abort(fmt.Errorf("a session of %s: %w", h.name, err))
			}
			return
		}
	}
}

// progress returns once each lasting host has ended n more calls.
func (s *soak) progress(ctx context.Context, n int64) error {
	goals := map[*subject]int64{}
	for _, h := range s.lasting() {
		goals[h] = h.ended.Load() + n
	}
	return await(ctx, func() error {
		for h, goal := range goals {
			if h.ended.Load() < goal && !h.leaving.Load() {
				return fmt.Errorf("the calls to %s are stuck", h.name)
			}
		}
		return nil
	})
}

// within gives use a session of its own.
func (h *subject) within(ctx context.Context, use func(session) error) error {
	in, err := h.open(ctx)
	if err != nil {
		return err
	}
	err = use(in)
	if closeErr := in.close(ctx); err == nil {
		err = closeErr
	}
	return err
}

// probe makes a call that is no part of the load, and has no nonce.
func (h *subject) probe(ctx context.Context, tool string) (a answer, _ error) {
	err := h.within(ctx, func(in session) (err error) {
		a, err = in.call(ctx, request{Tool: tool})
		return err
	})
	return a, err
}

// awaitStatus returns the first status of a package that accept does not object to.
func (h *subject) awaitStatus(ctx context.Context, pkg string, accept func(actor.Status) error) (status actor.Status, _ error) {
	err := await(ctx, func() error {
		a, err := h.probe(ctx, pkg+"_status")
		if err != nil {
			return err
		}
		if err := json.Unmarshal([]byte(a.Content), &status); err != nil {
			return fmt.Errorf("%s of %s answers %s: %s", pkg, h.name, a.Kind, a.Content)
		}
		return accept(status)
	})
	return status, err
}

func anyStatus(actor.Status) error { return nil }
