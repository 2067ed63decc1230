// Package speculate makes a script's reads while the model is still writing it.
//
//	deltas → decoder → newest prefix → shadow → speculative calls → results ← claims ← the real script
//
// Its invariants:
//
//   - The real script runs from its start, and each of its calls passes the whole pipeline. A claim
//     replaces only the execution, and only with a result that executing now could give.
//   - So nothing that a shadow does needs to be right. A wrong guess is waste, never an outcome.
//   - A speculative call belongs to the step. It outlives the shadow that asked for it, and the next
//     shadow finds it.
package speculate

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
)

// The bounds of one step.
const (
	maxCalls      = 64
	maxConcurrent = 8
	maxKept       = 64 << 20  // bytes of results, past which no call starts
	maxCode       = 256 << 10 // past which no shadow starts
)

// Config is what a step speculates with.
type Config struct {
	Pipeline *pipeline.Pipeline
	Origin   *wire.Origin
	// View holds the tools that the model may call in this step.
	View *pipeline.View
	// Tools holds the patterns of those that may be called ahead of time.
	Tools []string
	// MaxAge is how long after its start a call may be claimed.
	MaxAge time.Duration
}

// A Step is the speculation for one reply. It follows at most one script: any call with effects voids
// what was read before it, so only a script with none before it can gain.
//
// Its methods are for one goroutine at a time. But for Feed, they do nothing on a nil Step.
type Step struct {
	config Config
	ctx    context.Context
	work   sync.WaitGroup
	slots  chan struct{}

	// Of the reply's first call that is not read-only, once it has been seen.
	found   bool
	index   int
	name    string
	decoder *decoder
	script  *script // nil unless that call is a script that is being followed
	callID  string

	calls, kept       atomic.Int64
	ran, hits, misses atomic.Int64
	saved             atomic.Int64 // microseconds
}

// Begin returns a step, whose work ends with ctx at the latest.
func Begin(ctx context.Context, config Config) *Step {
	return &Step{config: config, ctx: ctx, slots: make(chan struct{}, maxConcurrent)}
}

func (s *Step) qualifies(t *pipeline.Tool) bool {
	return t != nil && t.ReadOnly && !t.Opaque && composition.MatchesAny(s.config.Tools, t.Name)
}

// Feed takes the next piece of the reply. It does not block.
func (s *Step) Feed(d model.Delta) {
	switch {
	case d.Kind == model.DeltaRestart:
		s.discard()
		s.found = false
	case d.Kind != model.DeltaArguments:
	case !s.found:
		if t := s.config.View.Tool(d.Name); t != nil && !t.ReadOnly {
			s.found, s.index, s.name, s.decoder = true, d.Call, d.Name, &decoder{}
			if t.Script {
				s.script = s.follow(t, false)
				s.decode(d.Text)
			}
		}
	case s.script != nil && d.Call == s.index:
		s.decode(d.Text)
	}
}

func (s *Step) decode(piece string) {
	had := len(s.decoder.code)
	s.decoder.write(piece)
	if s.decoder.broken {
		s.discard()
		return
	}
	if was := s.script; was.reset != s.decoder.reset { // the shadows so far had the wrong state
		s.discard()
		s.script, had = s.follow(was.tool, true), 0
	}
	if code := s.decoder.code; len(code) > had && len(code) <= maxCode {
		s.script.offer(code)
	}
}

func (s *Step) discard() {
	if s.script != nil {
		s.script.discard()
		s.script = nil
	}
}

// Settle takes the reply's calls, with their ids. No speculative call starts after it.
func (s *Step) Settle(calls []model.Call) {
	if s == nil || s.script == nil {
		return
	}
	s.script.stopShadows()
	if s.index < 0 || s.index >= len(calls) {
		s.discard()
		return
	}
	call := calls[s.index]
	var final decoder
	final.write(call.Arguments)
	if call.CutOff || call.Name != s.name || final.broken || final.reset != s.decoder.reset || string(final.code) != string(s.decoder.code) {
		s.discard()
		return
	}
	s.callID = call.ID
}

// Claim returns the claim for one of the reply's calls, or nil. It is safe for concurrent use with itself.
func (s *Step) Claim(callID string) pipeline.Claim {
	if s == nil || s.script == nil || callID != s.callID {
		return nil
	}
	return s.script.claim
}

// End discards what is unclaimed, cancels what is running, and logs the figures. Call it once.
func (s *Step) End() {
	if s == nil {
		return
	}
	s.discard()
	idle := make(chan struct{})
	go func() {
		s.work.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(2 * time.Second): // a local tool may ignore its context
	}
	if hits, misses, ran := s.hits.Load(), s.misses.Load(), s.ran.Load(); misses+ran > 0 {
		s.config.Pipeline.Journal.Append(journal.SpeculationSummary{
			Step: int(s.config.Origin.GetStep()), Hits: int(hits), Misses: int(misses), Wasted: int(ran - hits), SavedMicros: s.saved.Load(),
		})
	}
}
