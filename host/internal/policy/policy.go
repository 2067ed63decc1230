// Package policy decides whether the operator's rules let a tool call go ahead.
package policy

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/schema"
)

// A Policy is a composition's rules and their rate counters. It is safe for concurrent use.
type Policy struct {
	fallback composition.Action
	rules    []*rule
}

type rule struct {
	composition.Rule
	args *schema.Schema // or nil
	rate *window        // or nil
}

// New compiles p. It carries on from previous, which may be nil: a rule for the same tools and rate
// keeps its count, and if nothing differs the result is previous itself.
func New(p composition.Policy, previous *Policy) (*Policy, error) {
	if previous != nil && previous.fallback == p.Default && slices.EqualFunc(previous.rules, p.Rules, (*rule).says) {
		return previous, nil
	}
	compiled := &Policy{fallback: p.Default}
	for _, r := range p.Rules {
		c := &rule{Rule: r}
		if r.Args != nil {
			var err error
			if c.args, err = schema.Compile(r.Args); err != nil {
				return nil, fmt.Errorf("%v: args: %w", r.Position, err)
			}
		}
		if r.Rate.Calls > 0 {
			c.rate = previous.window(r)
		}
		compiled.rules = append(compiled.rules, c)
	}
	return compiled, nil
}

func (r *rule) says(other composition.Rule) bool {
	return r.Tool == other.Tool && r.Action == other.Action && r.Rate == other.Rate && bytes.Equal(r.Args, other.Args)
}

func (p *Policy) window(r composition.Rule) *window {
	if p != nil {
		for _, old := range p.rules {
			if old.Tool == r.Tool && old.Rate == r.Rate {
				return old.rate
			}
		}
	}
	return &window{Rate: r.Rate}
}

// A Decision is the policy's answer for one call.
type Decision struct {
	Action composition.Action
	// Reason says why the call is denied or needs approval.
	Reason string

	quota []slot
}

type slot struct {
	rate  *window
	taken time.Time
}

// Refund gives back the rate quota of a call that a later stage stopped. Call it at most once.
func (d Decision) Refund() {
	for _, s := range d.quota {
		s.rate.refund(s.taken)
	}
}

// Stricter decides by two policies, which may be the same one: a call must pass both.
func Stricter(a, b *Policy, tool string, args schema.Value) Decision {
	first := a.Decide(tool, args)
	if a == b || first.Action == composition.Deny {
		return first
	}
	second := b.decide(tool, args, first.quota)
	if second.Action == composition.Deny {
		first.Refund()
		return second
	}
	if first.Action == composition.Ask {
		second.Action, second.Reason = first.Action, first.Reason
	}
	second.quota = append(second.quota, first.quota...)
	return second
}

// Decide applies the first rule that matches the tool. A call that is not denied takes rate quota.
func (p *Policy) Decide(tool string, args schema.Value) Decision { return p.decide(tool, args, nil) }

// Allows reports whether a call may go ahead with no question and no rate. It takes no quota.
func (p *Policy) Allows(tool string, args schema.Value) bool {
	i := slices.IndexFunc(p.rules, func(r *rule) bool { return composition.Matches(r.Tool, tool) })
	return (i < 0 || p.rules[i].rate == nil) && p.Decide(tool, args).Action == composition.Allow
}

// decide takes no second slot in a window that held has one in.
func (p *Policy) decide(tool string, args schema.Value, held []slot) Decision {
	for _, r := range p.rules {
		if composition.Matches(r.Tool, tool) {
			return r.decide(args, held)
		}
	}
	switch p.fallback {
	case composition.Deny:
		return deny("no rule allows it, and the default is to deny")
	case composition.Ask:
		return Decision{Action: composition.Ask, Reason: "the policy's default is to ask"}
	default:
		return Decision{Action: composition.Allow}
	}
}

func (r *rule) decide(args schema.Value, held []slot) Decision {
	if r.Action == composition.Deny {
		return deny("the rule for %q denies it", r.Tool)
	}
	if r.args != nil {
		// Without this, "LIMIT" would pass a rule on "limit" and still reach the same Go field.
		err := r.args.CheckKeys(args)
		if err == nil {
			err = r.args.Validate(args)
		}
		if err != nil {
			return deny("the arguments do not meet the rule for %q: %v", r.Tool, err)
		}
	}
	d := Decision{Action: r.Action}
	if r.Action == composition.Ask {
		d.Reason = fmt.Sprintf("the rule for %q asks first", r.Tool)
	}
	if r.rate != nil && (len(held) == 0 || held[0].rate != r.rate) {
		taken, wait := r.rate.take()
		if wait > 0 {
			return deny("the rule for %q allows %d calls in %v; try again in %v",
				r.Tool, r.Rate.Calls, r.Rate.Per, (wait + time.Second - 1).Truncate(time.Second))
		}
		d.quota = []slot{{r.rate, taken}}
	}
	return d
}

func deny(format string, args ...any) Decision {
	return Decision{Action: composition.Deny, Reason: fmt.Sprintf(format, args...)}
}

// A window admits at most Calls in any span of Per. A token bucket would admit up to twice that.
type window struct {
	composition.Rate

	mu    sync.Mutex
	times []time.Time // of the calls in the last Per, oldest first
}

func (w *window) take() (now time.Time, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now = time.Now()
	for len(w.times) > 0 && now.Sub(w.times[0]) >= w.Per {
		w.times = w.times[1:]
	}
	if len(w.times) >= w.Calls {
		return now, w.Per - now.Sub(w.times[0])
	}
	w.times = append(w.times, now)
	return now, 0
}

func (w *window) refund(taken time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i, ok := slices.BinarySearchFunc(w.times, taken, time.Time.Compare); ok {
		w.times = slices.Delete(w.times, i, i+1)
	}
}
