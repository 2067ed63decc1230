//go:build linux

package main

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
)

const (
	callersPerHost    = 32
	callersPerSession = 4
	callsPerSession   = 120
)

// A testHost is a host under test, with its process and the way to call it.
type testHost struct {
	*process
	hostClient
	ended   atomic.Int64 // ended counts the load's calls to this host that have ended.
	writing atomic.Int64 // writing counts the writing calls that are open.
	leaving atomic.Bool  // leaving is set just before the host is killed or told to stop.
}

// A hostClient is the way to call a host: over MCP, or through the Go API in another process.
type hostClient interface {
	open(context.Context) (session, error)
	runtime(context.Context) (runtimeUsage, error)
}

// A session is a client's session on a host, and is safe for concurrent calls. An error from call means that
// the call got no answer.
type session interface {
	call(context.Context, request) (answer, error)
	close(context.Context) error
}

type request struct {
	Tool        string
	Args        toolArgs
	CancelAfter time.Duration
	// Leave makes an HTTP client cancel the call by dropping its connection.
	Leave bool
}

// An answer is a tool's result. It is a success if Kind is empty.
type answer struct {
	Content string
	Kind    sdk.ErrorKind
}

func (r request) writes() bool { return r.Tool == "worker_write" || r.Tool == "relay_tell" }

// want returns the content that a successful answer to the request must have.
func (r request) want() string {
	if r.Tool == "brief_echo" {
		return r.Args.Nonce
	}
	return r.Args.Nonce + r.Args.Pad + stamp(r.Args.Nonce)
}

// A mix chooses at random the next request that one of the load's callers makes.
type mix func(rng *rand.Rand, nonce string) request

func everything(rng *rand.Rand, nonce string) request {
	r := request{Tool: "worker_echo", Args: toolArgs{Nonce: nonce}}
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
	case n < 129 && *duration > 0:
		// Only a long soak makes 2 MiB calls, which would take most of the short one's time under the race
		// detector.
		r.Args.Pad = strings.Repeat(nonce, 2<<20/len(nonce))
	}
	return r
}

// withBrief chooses requests as everything does, but also calls the package "brief", which has a short deadline.
// Only a few callers use it, or they would all soon be waiting on that package's suspended process.
func withBrief(rng *rand.Rand, nonce string) request {
	if rng.IntN(3) == 0 {
		return request{Tool: "brief_echo", Args: toolArgs{Nonce: nonce}}
	}
	return everything(rng, nonce)
}

// onlyWrites chooses the requests for a host that will be killed. They are all writes, since a kill may lose the
// last log events of read-only calls. It sleeps between calls, because it keeps running while the other hosts are
// measured at rest.
func onlyWrites(rng *rand.Rand, nonce string) request {
	time.Sleep(time.Duration(rng.IntN(40)) * time.Millisecond)
	return request{Tool: "worker_write", Args: toolArgs{Nonce: nonce}}
}

// load starts all the callers of the two lasting hosts. The returned function stops them, and waits for their
// last answers.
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

// team runs a group of callers that share one session after another, until stopped is set or the host goes
// away.
func (s *soak) team(ctx context.Context, h *testHost, callers int, choose mix, rng *rand.Rand, stopped *atomic.Bool) {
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

// progress returns once n more calls to each lasting host have ended.
func (s *soak) progress(ctx context.Context, n int64) error {
	goals := map[*testHost]int64{}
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

// within opens a session on the host, calls use with it, and closes it.
func (h *testHost) within(ctx context.Context, use func(session) error) error {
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

// probe makes one call in a session of its own. The call has no nonce, and is not recorded in the ledger.
func (h *testHost) probe(ctx context.Context, tool string) (a answer, _ error) {
	err := h.within(ctx, func(in session) (err error) {
		a, err = in.call(ctx, request{Tool: tool})
		return err
	})
	return a, err
}

// awaitStatus asks a package for its status until accept returns nil, and returns that status.
func (h *testHost) awaitStatus(ctx context.Context, pkg string, accept func(pluginStatus) error) (status pluginStatus, _ error) {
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

func anyStatus(pluginStatus) error { return nil }
