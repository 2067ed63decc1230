//go:build linux

package process

import (
	"math"
	"time"
)

const (
	// A process can hold a share for each call in flight, and always spareShares.
	spareShares = 4
	// maxShares is above any number of calls in flight, and keeps the sums from overflowing.
	maxShares = 1 << 12
	// A process that uses less than this fraction of a core is at rest.
	restDivisor = 200
)

// An allowance is the CPU time that a process has left.
//
// The kernel counts CPU time per process, not per call. So each call adds a
// share to one pool, which holds no more than the calls in flight could use. A
// period at rest shows that no call is computing: the surplus then lapses.
type allowance struct {
	share   time.Duration
	left    time.Duration
	resting bool // no call was computing in the last period
}

// newAllowance holds one share, for the start.
func newAllowance(share time.Duration) allowance {
	share = min(share, math.MaxInt64/(2*maxShares)) // the sums below cannot overflow
	return allowance{share: share, left: share, resting: true}
}

// settle accounts for a period in which calls began, used was spent, and open
// calls were left in flight. It reports whether the process is within its allowance.
func (a *allowance) settle(period, used time.Duration, calls, open int64) bool {
	shares := func(n int64) time.Duration { return time.Duration(min(n, maxShares)) * a.share }
	switch {
	case calls > 0:
		if a.resting { // the first call refills it rather than adds to it
			a.left = min(a.left, shares(max(open-calls, 0)))
		}
		a.left = min(a.left+shares(calls), shares(max(open, spareShares))) - used
		a.resting = false
	case atRest(period, used):
		// Not charged, or a runtime's housekeeping would kill an idle plugin in the end.
		a.left, a.resting = min(a.left, shares(max(open, 1))), true
	default:
		a.left, a.resting = a.left-used, false
	}
	return a.left >= 0
}

func atRest(period, used time.Duration) bool { return used < period/restDivisor }
