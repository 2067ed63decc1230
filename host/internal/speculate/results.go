package speculate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

// A key identifies a call within one execution of a script: the nth call of a tool with certain arguments. Calls that
// differ only in n can stand in for each other, so it does not matter in which order concurrent calls are counted.
type key struct {
	tool       string
	arguments  [sha256.Size]byte
	occurrence int
}

// occurrences gives keys to the calls of one execution. It is safe for concurrent use.
type occurrences struct {
	mu     sync.Mutex
	counts map[key]int
}

func (o *occurrences) next(call sdk.Call) key {
	arguments := jsontext.Value(slices.Clone(call.Arguments))
	// Numbers keep their digits. Arguments that cannot be made canonical are invalid, so their key does not matter.
	_ = arguments.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	k := key{tool: call.Name, arguments: sha256.Sum256(arguments)}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[key]int{}
	}
	o.counts[k]++
	k.occurrence = o.counts[k]
	return k
}

// An entry is a speculative call. seen and raw are set before done is closed.
type entry struct {
	clock  uint64 // The reading of the effect clock just before the call began.
	cancel context.CancelFunc
	done   chan struct{}
	seen   *sdk.Result // The result as the hooks left it, which is what shadows get.
	raw    *pipeline.Raw
}

// A shadow is one execution of a part of a script.
type shadow struct {
	script  *script
	asked   occurrences
	stopped atomic.Bool // The shadow has reached a call that cannot be made ahead of time.
}

// Answer returns the result of a shadow's call, or nil to stop the shadow.
func (sh *shadow) Answer(ctx context.Context, g pipeline.Guess) *sdk.Result {
	res := sh.script.answer(ctx, g, &sh.asked)
	if res == nil && ctx.Err() == nil {
		sh.stopped.Store(true)
	}
	return res
}

// answer returns the result of the speculative call that matches g, and makes that call if no shadow has yet.
func (sc *script) answer(ctx context.Context, g pipeline.Guess, asked *occurrences) *sdk.Result {
	if !sc.step.qualifies(g.Tool) {
		return nil
	}
	k := asked.next(g.Call)
	e := sc.find(k)
	if e == nil {
		e = sc.start(ctx, k, g)
	}
	if e == nil {
		return nil
	}
	select {
	case <-e.done:
		return e.seen
	case <-ctx.Done():
		return nil
	}
}

func (sc *script) find(k key) *entry {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return sc.entries[k]
}

// start begins a speculative call, or returns nil if no more may be made. The shadow waits for a free slot before the
// entry exists, so the real script never waits for a call that has not even started.
func (sc *script) start(ctx context.Context, k key, g pipeline.Guess) *entry {
	s := sc.step
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	e := sc.entries[k]
	if e != nil || sc.sealed || sc.shadows.Err() != nil || s.kept.Load() > maxKept || s.calls.Add(1) > maxCalls {
		<-s.slots
		return e
	}
	life, cancel := context.WithCancel(sc.life)
	e = &entry{clock: s.config.Pipeline.Effects.Now(), cancel: cancel, done: make(chan struct{})}
	sc.entries[k] = e
	s.work.Go(func() {
		defer cancel()
		e.seen, e.raw = g.Run(life, sc.budget)
		if e.raw != nil {
			s.ran.Add(1)
			s.kept.Add(int64(e.raw.Size()))
		}
		close(e.done)
		<-s.slots
	})
	return e
}

// Claim gives the real script the result of the matching speculative call, if that is still valid, and logs the
// outcome. Each key comes up only once in a script, so each result is given at most once.
func (sc *script) Claim(ctx context.Context, call sdk.Call, budget *binding.Budget) *sdk.Result {
	s := sc.step
	if !s.qualifies(s.config.View.Tool(call.Name)) {
		return nil
	}
	began, logged := time.Now(), journal.SpeculationClaimed{CallID: call.ID}
	var res *sdk.Result
	raw, err := sc.await(ctx, sc.claimed.next(call))
	if err == nil {
		logged.SpeculativeID = raw.CallID
		if time.Since(raw.Began) > s.config.MaxAge {
			err = fmt.Errorf("the result is older than %v", s.config.MaxAge)
		} else {
			res, err = raw.Redeem(ctx, budget)
		}
	}
	if err != nil {
		logged.Miss = err.Error()
		s.misses.Add(1)
	} else {
		logged.SavedMicros = max(raw.Took-time.Since(began), 0).Microseconds()
		s.hits.Add(1)
		s.saved.Add(logged.SavedMicros)
	}
	s.config.Pipeline.Journal.Append(logged)
	return res
}

var (
	errNotMade = errors.New("it was not made ahead of time")
	errEffects = errors.New("a call with effects has run since, or the state has changed")
)

// await waits for the result of a speculative call, unless an effect has already made that result invalid.
func (sc *script) await(ctx context.Context, k key) (*pipeline.Raw, error) {
	e, clock := sc.find(k), sc.step.config.Pipeline.Effects
	if e == nil {
		return nil, errNotMade
	}
	defer e.cancel()
	if clock.Now() == e.clock {
		// The script's deadline is paused, because after a miss the call runs again, and must not be charged twice.
		defer lifetime.Pause(ctx)()
		select {
		case <-e.done:
		case <-ctx.Done():
			return nil, errors.New("the call was cancelled")
		}
	}
	if clock.Now() != e.clock {
		return nil, errEffects
	} else if e.raw == nil {
		return nil, errNotMade
	}
	return e.raw, nil
}
