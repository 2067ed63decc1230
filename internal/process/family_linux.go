package process

import (
	"time"

	"github.com/frockhost/frockhost/internal/sandbox"
)

// WatchFamily returns nil when the family has ended, or a *LimitError as soon
// as it is over a limit. The caller then kills it.
func WatchFamily(f *sandbox.Family, limits FamilyLimits) error {
	var (
		cpu    = newAllowance(limits.CPU)
		spent  time.Duration
		looked = time.Now()
	)
	for next := busyPeriod; ; {
		select {
		case <-f.Done():
			return nil
		case <-time.After(next):
		}
		total, memory, err := f.Usage()
		if err != nil {
			continue // it is ending, which Done shows
		}
		// Read after the clock, so that no call's time is seen without its share.
		calls, open := limits.Calls()
		now := time.Now()
		// A look can miss a child that is just being reaped, so the total may dip.
		period, used := now.Sub(looked), max(total-spent, 0)
		looked, spent = now, spent+used

		switch {
		case limits.CPU > 0 && !cpu.settle(period, used, calls, open):
			return cpuError(limits.CPU)
		case limits.Memory > 0 && memory > limits.Memory:
			return memoryError(limits.Memory, "its processes held "+size(memory))
		}
		// Usage counts in clock ticks, so a short period cannot tell rest from work.
		next = 2 * busyPeriod
		if calls == 0 && atRest(period, used) {
			next = 2 * restPeriod
		}
	}
}
