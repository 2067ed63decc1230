//go:build linux

package process

import (
	"math"
	"time"
)

const (
	// maxShares bounds how many calls' CPU time a process can hold at once.
	maxShares = 4
	// A process that uses less than this fraction of a core is at rest.
	restDivisor = 200
)

// An allowance is the CPU time that a process has left.
//
// The kernel counts CPU time per process, and the allowance hears only of
// calls that begin. So each call adds a share, up to maxShares, and a period
// at rest shows that no call is computing: all but one share then lapses.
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

// settle accounts for a period in which calls began and used was spent. It
// reports whether the process is within its allowance.
func (a *allowance) settle(period, used time.Duration, calls int64) bool {
	switch {
	case calls > 0:
		if a.resting {
			a.left = 0 // the first call refills it rather than adds to it
		}
		a.left = min(a.left+time.Duration(min(calls, maxShares))*a.share, maxShares*a.share) - used
		a.resting = false
	case atRest(period, used):
		// Not charged, or a runtime's housekeeping would kill an idle plugin in the end.
		a.left, a.resting = min(a.left, a.share), true
	default:
		a.left, a.resting = a.left-used, false
	}
	return a.left >= 0
}

func atRest(period, used time.Duration) bool { return used < period/restDivisor }
