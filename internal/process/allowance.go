//go:build linux

package process

import (
	"math"
	"time"
)

const (
	// spareShares is how many calls' worth of CPU time a process may save up when fewer calls than that are in
	// flight.
	spareShares = 4
	// maxShares caps the number of calls that add CPU time to a process's allowance. It is above any real number of
	// calls in flight, and keeps the sums from overflowing.
	maxShares = 1 << 12
	// A process that uses less than 1/restDivisor of a core counts as idle.
	restDivisor = 200
)

// An allowance is the CPU time that a process has left.
//
// The kernel counts CPU time per process, not per call. So each call adds its share of time to one pool, which
// holds no more than the calls in flight could use. A period in which the process is idle shows that no call is
// computing, and the time that was saved up then lapses.
type allowance struct {
	share time.Duration
	left  time.Duration
	// resting is set if no call was using CPU time in the period before the process was last measured.
	resting bool
}

// newAllowance returns an allowance that holds one call's share of CPU time, which pays for the process's
// start.
func newAllowance(share time.Duration) allowance {
	// The CPU time per call is capped so that adding it up for many calls cannot overflow.
	share = min(share, math.MaxInt64/(2*maxShares))
	return allowance{share: share, left: share, resting: true}
}

// settle updates the allowance for one period, and reports whether the process is still within it. used is the
// CPU time spent in the period, calls is how many calls began in it, and open is how many were in flight at its
// end.
func (a *allowance) settle(period, used time.Duration, calls, open int64) bool {
	shares := func(n int64) time.Duration { return time.Duration(min(n, maxShares)) * a.share }
	switch {
	case calls > 0:
		// After an idle period, the process gets a new call's CPU time in place of the time that earlier calls left
		// unused, and not on top of it.
		if a.resting {
			a.left = min(a.left, shares(max(open-calls, 0)))
		}
		a.left = min(a.left+shares(calls), shares(max(open, spareShares))) - used
		a.resting = false
	case atRest(period, used):
		// The CPU time of an idle period is not charged. Otherwise the background work of a plugin's runtime, such
		// as garbage collection, would in the end use up its allowance and get it killed.
		a.left, a.resting = min(a.left, shares(max(open, 1))), true
	default:
		a.left, a.resting = a.left-used, false
	}
	return a.left >= 0
}

func atRest(period, used time.Duration) bool { return used < period/restDivisor }
