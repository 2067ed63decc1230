// Package policy decides whether the operator's rules let a tool call go ahead.
package policy

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/schema"
)

// A Request is the call that a policy judges.
type Request struct {
	Caller caller.Caller
	Tool   string
	// Args are the arguments as the tool will apply them.
	Args schema.Value
}

// A Policy is a composition's rules and their rate counters. It is safe for concurrent use.
type Policy struct {
	written composition.Policy // The policy as the file gives it, without the positions of its rules.
	rules   []*rule
}

type rule struct {
	composition.Rule
	args *schema.Schema // Nil if the rule sets no condition on the arguments.
	rate *window        // Nil if the rule has no rate.
}

// New compiles p as the successor of previous, which may be nil. A rule that keeps its tools and its rate
// also keeps its count of calls. If nothing has changed, New returns previous itself.
func New(p composition.Policy, previous *Policy) (*Policy, error) {
	compiled := &Policy{written: withoutPositions(p)}
	// Comparing the whole value means that a field added to a rule cannot be overlooked here.
	if previous != nil && reflect.DeepEqual(previous.written, compiled.written) {
		return previous, nil
	}
	for _, r := range p.Rules {
		c := &rule{Rule: r}
		if r.Args != nil {
			args, err := schema.Compile(r.Args)
			if err != nil {
				return nil, fmt.Errorf("%v: args: %w", r.Position, err)
			}
			c.args = args
		}
		if r.Rate.Calls > 0 {
			c.rate = previous.windowFor(r)
		}
		compiled.rules = append(compiled.rules, c)
	}
	return compiled, nil
}

func withoutPositions(p composition.Policy) composition.Policy {
	p.Rules = slices.Clone(p.Rules)
	for i := range p.Rules {
		p.Rules[i].Position = composition.Position{}
	}
	return p
}

// windowFor returns the window that a rule of p hands on to r, or else a new window. The count of calls survives a
// change of the rule's action or of its condition on arguments. A change of any other field starts a new count.
func (p *Policy) windowFor(r composition.Rule) *window {
	if p != nil {
		for _, old := range p.rules {
			r.Action, r.Args, r.Position = old.Action, old.Args, old.Position
			if reflect.DeepEqual(old.Rule, r) {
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

// A slot is the place that one call has taken in a rule's rate.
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

// Stricter decides a call that must pass two policies, which may be the same one.
func Stricter(a, b *Policy, req Request) Decision {
	first := a.Decide(req)
	if a == b || first.Action == composition.Deny {
		return first
	}
	second := b.decide(req, first.quota)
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

// Decide applies the first rule that matches the call. A call that is not denied takes rate quota.
func (p *Policy) Decide(req Request) Decision { return p.decide(req, nil) }

// Allows reports whether a call may go ahead with no question and no rate. It takes no quota.
func (p *Policy) Allows(req Request) bool {
	r := p.match(req)
	return (r == nil || r.rate == nil) && p.Decide(req).Action == composition.Allow
}

// Forbids reports whether the policy denies every call that req's caller makes to its tool. It ignores req.Args.
func (p *Policy) Forbids(req Request) bool {
	if r := p.match(req); r != nil {
		return r.Action == composition.Deny
	}
	return p.written.Default == composition.Deny
}

// match returns the first rule that is about the call, or nil.
func (p *Policy) match(req Request) *rule {
	for _, r := range p.rules {
		if composition.Matches(r.Tool, req.Tool) {
			return r
		}
	}
	return nil
}

// decide is Decide for a call that already holds some slots. It takes no second slot in the same window.
func (p *Policy) decide(req Request, held []slot) Decision {
	if r := p.match(req); r != nil {
		return r.decide(req.Args, held)
	}
	switch p.written.Default {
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
		// Go decodes keys without regard to case, so "LIMIT" must not slip past a rule on "limit".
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

// A window admits at most Rate.Calls calls in any span of Rate.Per. A token bucket would admit up to
// twice as many.
type window struct {
	composition.Rate

	mu    sync.Mutex
	times []time.Time // When the calls of the last period were admitted, oldest first.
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
