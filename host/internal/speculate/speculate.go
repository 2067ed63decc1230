// Package speculate makes a script's reads while the model is still writing the script.
//
// # The problem
//
// A model takes seconds to write a script, and the script's first statements are known long before its last.
// Running them early saves time. But the model may yet change its mind, the data may change meanwhile, and no
// effect may happen that the finished script would not have had.
//
// # Invariants
//
//   - The real script runs from its start, and each of its calls passes the whole pipeline. An early result
//     replaces only the tool's execution.
//   - An early result is used only if no effect has happened in the host since, and the files and stored values
//     that it read are unchanged. An answer from the network cannot be checked, so its age is bounded instead.
//   - So no guess needs to be right. A call that the finished script never makes only wastes work.
//   - Only read-only tools that the policy allows outright are called early.
//
// # Steps
//
//  1. [Step.Feed] passes the pieces of the reply to a decoder, in decoder.go, which extracts the code so far.
//  2. Once language.go can tell the code's language, a shadow, in shadow.go, runs the whole statements of that code
//     in a process of its own. As the code grows, a new shadow runs it again from the start. Only the script's tool
//     knows the languages' syntax, so all else is the same for each of them.
//  3. Each call of a shadow becomes a speculative call, in results.go. Its result belongs to the step, so the
//     next shadow finds it there, and gets further.
//  4. When the reply is complete, [Step.CallScript] runs the real script. Each of its calls claims the matching
//     result, if that result is still valid.
package speculate

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

// These constants bound the speculation of one step.
const (
	maxCalls      = 64
	maxConcurrent = 8
	maxKept       = 64 << 20  // Once the results take this many bytes, no more calls start.
	maxCode       = 256 << 10 // No shadow runs code that is longer than this.
)

// Config says who speculates during a step, and with which tools.
type Config struct {
	Pipeline *pipeline.Pipeline
	Caller   caller.Caller
	// View holds the tools that the model may call in this step.
	View *pipeline.View
	// Tools holds patterns of the tools that may be called ahead of time.
	Tools []string
	// MaxAge is how long after its start a speculative call's result may be claimed.
	MaxAge time.Duration
}

// A Step is the speculation for one reply. It follows at most one script, the reply's first call that is not read-only.
// A later script could gain nothing, since a call with effects invalidates all that was read before it.
//
// The methods are for one goroutine at a time. Settle and End do nothing on a nil Step.
type Step struct {
	config Config
	ctx    context.Context
	work   sync.WaitGroup
	slots  chan struct{}

	// These fields describe the reply's first call that is not read-only, once that has been found.
	found     bool
	index     int
	tool      *pipeline.Tool
	languages languages
	decoder   *decoder // Nil unless that call is a script.
	script    *script  // Nil unless shadows are running that script.

	calls, kept       atomic.Int64
	ran, hits, misses atomic.Int64
	saved             atomic.Int64 // The time that claims have saved, in microseconds.
}

// Begin starts the speculation for a step. All of its work ends with ctx at the latest.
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
		s.found, s.decoder = false, nil
	case d.Kind != model.DeltaArguments:
	case !s.found:
		if t := s.config.View.Tool(d.Name); t != nil && !t.ReadOnly {
			s.found, s.index, s.tool = true, d.Call, t
			if t.Script {
				s.languages, s.decoder = languagesOf(t), &decoder{}
				s.decode(d.Text)
			}
		}
	case s.decoder != nil && d.Call == s.index:
		s.decode(d.Text)
	}
}

func (s *Step) decode(piece string) {
	had := len(s.decoder.code)
	s.decoder.write(piece)
	m, known := s.languages.manner(s.decoder)
	if s.decoder.broken || !known {
		s.discard()
		return
	}
	// Either member may follow the code. Then no shadow has run it yet, or those that have began with the wrong state.
	if s.script == nil || s.script.manner != m {
		s.discard()
		s.script, had = s.follow(s.tool, m), 0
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

// Settle takes the calls of the complete reply, after which no speculative call starts. It returns the id of the
// call whose script the shadows have run, or "" if the reply has no such call.
func (s *Step) Settle(calls []model.Call) (callID string) {
	if s == nil || s.script == nil {
		return ""
	}
	s.script.stopShadows()
	if s.index < 0 || s.index >= len(calls) {
		s.discard()
		return ""
	}
	call := calls[s.index]
	var final decoder
	final.write(call.Arguments)
	m, _ := s.languages.manner(&final)
	if call.CutOff || call.Name != s.tool.Name || final.broken || m != s.script.manner || !bytes.Equal(final.code, s.decoder.code) {
		s.discard()
		return ""
	}
	return call.ID
}

// CallScript makes the call that [Step.Settle] named, and lets its script claim the results of speculative calls.
func (s *Step) CallScript(ctx context.Context, req pipeline.Request) *sdk.Result {
	return s.config.Pipeline.CallScript(ctx, req, s.script)
}

// End discards unclaimed results, cancels running calls, and logs the counts of hits and misses. Call it once.
func (s *Step) End() {
	if s == nil {
		return
	}
	s.discard()
	lifetime.WaitAtMost(&s.work, 2*time.Second) // A local tool may ignore its context.
	if hits, misses, ran := s.hits.Load(), s.misses.Load(), s.ran.Load(); misses+ran > 0 {
		s.config.Pipeline.Journal.Append(journal.SpeculationSummary{
			Step: s.config.Caller.Step, Hits: int(hits), Misses: int(misses), Wasted: int(ran - hits), SavedMicros: s.saved.Load(),
		})
	}
}
