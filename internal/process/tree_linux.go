package process

import (
	"time"

	"github.com/frockhost/frockhost/internal/sandbox"
)

// WatchTree measures a program's processes until they have all ended, and then returns nil. It returns a
// *LimitError as soon as they are over a limit, and the caller must then kill them.
func WatchTree(f *sandbox.ProcessTree, limits TreeLimits) error {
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
			// Measuring fails only while the processes are ending, and Done is closed soon afterwards.
			continue
		}
		// Each call grants the program CPU time. The calls are counted after the CPU time is read, so that a call's
		// use is never charged before its grant is added.
		calls, open := limits.Calls()
		now := time.Now()
		period, used := now.Sub(looked), total-spent
		looked, spent = now, total

		switch {
		case limits.CPU > 0 && !cpu.settle(period, used, calls, open):
			return cpuError(limits.CPU)
		case limits.Memory > 0 && memory > limits.Memory:
			return memoryError(limits.Memory, "its processes held "+size(memory))
		}
		// A program is measured half as often as a plugin, because Usage counts CPU time in whole clock ticks, and
		// over a short period cannot tell an idle program from a working one.
		next = 2 * busyPeriod
		if calls == 0 && atRest(period, used) {
			next = 2 * restPeriod
		}
	}
}
