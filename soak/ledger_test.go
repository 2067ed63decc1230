//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// A ledger records what the callers saw and which faults were injected. Recording is safe for concurrent use,
// and the ledger is read only after recording has ended.
type ledger struct {
	nonces atomic.Int64

	mu        sync.Mutex
	calls     []*call
	outages   []outage
	handovers []span
	faults    map[string]int
}

type span struct{ from, to time.Time }

func (s span) overlaps(o span) bool  { return !s.from.After(o.to) && !o.from.After(s.to) }
func (s span) length() time.Duration { return s.to.Sub(s.from) }

// An outage lasts from just before a plugin's process is ended until its replacement has answered.
type outage struct {
	span
	host *testHost
	pkg  string
}

// A call is a request, without its padding, and what came of it.
type call struct {
	request
	span
	host     *testHost
	hostLeft bool   // hostLeft says that the host had been killed, or told to stop, by the time the call ended.
	err      error  // err says why the call got no answer.
	answer          // The answer's Content is kept only if the answer is an error.
	digest   uint32 // digest is the checksum of the whole answer, for comparing with the log.
}

func (a answer) sum() uint32 { return crc32.ChecksumIEEE([]byte(string(a.Kind) + ":" + a.Content)) }

func (l *ledger) nonce() string { return fmt.Sprintf("n%08x.", l.nonces.Add(1)) }

func (l *ledger) call(ctx context.Context, h *testHost, in session, r request) *call {
	if r.writes() && !r.Args.Deny && r.CancelAfter == 0 {
		h.writing.Add(1)
		defer h.writing.Add(-1)
	}
	c := &call{request: r, host: h}
	c.from = time.Now()
	a, err := in.call(ctx, r)
	c.to, c.hostLeft, c.Kind, c.digest, c.Args.Pad = time.Now(), h.leaving.Load(), a.Kind, a.sum(), ""
	switch {
	case err != nil:
		c.err = err
	case a.Kind != "":
		c.Content = text.Cut(a.Content, 400)
	case r.Args.Deny || a.Content != r.want():
		c.err = fmt.Errorf("%w: the content is %.80q", errMisdelivered, a.Content)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, c)
	return c
}

func (l *ledger) outage(h *testHost, pkg string) (end func()) {
	return l.timed(func(s span) { l.outages = append(l.outages, outage{s, h, pkg}) })
}

func (l *ledger) handover() (end func()) {
	return l.timed(func(s span) { l.handovers = append(l.handovers, s) })
}

func (l *ledger) timed(record func(span)) (end func()) {
	from := time.Now()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		record(span{from, time.Now()})
	}
}

func (l *ledger) count(fault string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults[fault]++
}

func (c *call) outcome() string {
	switch {
	case c.err != nil:
		return "no answer"
	case c.Kind != "":
		return string(c.Kind)
	}
	return "ok"
}

// turnedAway reports whether the call was refused by a host that was shutting down.
func (c *call) turnedAway() bool {
	return c.hostLeft && c.Kind == sdk.KindInterrupt && strings.Contains(c.Content, "did not run") &&
		strings.Contains(c.Content, "shutting down")
}

func (c *call) String() string {
	detail := c.Content
	if c.err != nil {
		detail = c.err.Error()
	}
	return fmt.Sprintf("%s %s to %s at %s (cancelled after %v) ended after %v with %s: %s",
		c.Tool, c.Args.Nonce, c.host.name, c.from.Format("15:04:05.000"), c.CancelAfter, c.length().Round(time.Millisecond), c.outcome(), detail)
}

// explains reports whether a call's outcome is accounted for by its own request, or by a fault that was
// injected while it was open.
func (l *ledger) explains(c *call) bool {
	cancelled := c.CancelAfter > 0
	switch {
	case errors.Is(c.err, errMisdelivered):
		return false
	case c.err != nil:
		return c.hostLeft || c.Leave && errors.Is(c.err, context.DeadlineExceeded) || cancelled && errors.Is(c.err, errWithdrawn)
	case c.Kind == "", c.turnedAway():
		return true
	case c.Kind == sdk.KindDenied:
		return c.Args.Deny && strings.Contains(c.Content, c.Args.Nonce)
	case c.Kind == sdk.KindTimeout:
		return c.Tool == "brief_echo" && c.length() >= briefDeadline
	case cancelled && (c.Kind == sdk.KindInterrupt || c.Kind == sdk.KindOutcomeUnknown && c.writes()):
		return true
	case cancelled && c.Kind == sdk.KindRecoverable && c.Tool != "worker_echo":
		// The plugin's own request to the host failed because the call was cancelled, and the plugin's error
		// result arrived before the host could report the cancellation.
		return true
	}
	// On a very slow machine, replacing the process that holds the store may outlast the time limit on a plugin's
	// start or on a store request. A replacement that slow excuses any failure.
	const slowHandover = 10 * time.Second
	return slices.ContainsFunc(l.outages, func(o outage) bool { return o.host == c.host && o.overlaps(c.span) && c.failedWith(o.pkg) }) ||
		slices.ContainsFunc(l.handovers, func(h span) bool { return h.length() >= slowHandover && h.overlaps(c.span) })
}

// failedWith reports whether the call's error is the one to expect when a process of the package pkg ends.
func (c *call) failedWith(pkg string) bool {
	switch {
	case strings.HasPrefix(c.Tool, pkg+"_"):
		return c.Kind == sdk.KindProviderFailure || c.Kind == sdk.KindOutcomeUnknown && c.writes()
	case c.Args.Via != "": // The relay package passes on the error of its nested call.
		return c.Kind == sdk.KindRecoverable && (pkg == worker || pkg == guard)
	}
	return c.Kind == sdk.KindHookFailed && pkg == guard && c.Tool != "brief_echo"
}

// auditAnswers checks that each call's outcome is explained. It also checks that most of the calls that could
// succeed did, both overall and after the time calm, when the faults ended.
func (l *ledger) auditAnswers(report findings, calm time.Time, hosts []*testHost) {
	for _, c := range l.calls {
		if !l.explains(c) {
			report.add("nothing explains "+c.outcome(), c)
		}
	}
	for _, h := range hosts {
		for period, since := range map[string]time.Time{"in all": {}, "after the faults": calm} {
			var calls, successes int
			for _, c := range l.calls {
				if c.host != h || c.from.Before(since) || c.Args.Deny || c.CancelAfter > 0 {
					continue
				}
				calls++
				if c.outcome() == "ok" {
					successes++
				}
			}
			if successes <= calls/2 {
				report.add("too few calls succeed", fmt.Sprintf("%d of %d to %s %s", successes, calls, h.name, period))
			}
		}
	}
}
