package process

import (
	"time"

	"golang.org/x/sys/unix"
)

// busyPeriod and restPeriod are how often a working and an idle process are measured. Measuring an idle process
// costs one system call.
const (
	busyPeriod = 50 * time.Millisecond
	restPeriod = 250 * time.Millisecond
)

// monitor kills the plugin when it is over its memory or CPU limit, and returns when the plugin has ended. dir
// is the plugin's temporary folder.
func (p *Process) monitor(dir string) {
	if p.spec.Memory <= 0 && p.spec.CPU <= 0 {
		return
	}
	var (
		pid    = p.child.PID()
		cpu    = newAllowance(p.spec.CPU)
		spent  time.Duration
		looked = time.Now()
		timer  = time.NewTimer(busyPeriod)
	)
	defer timer.Stop()
	for {
		select {
		case <-p.child.Done():
			return
		case <-timer.C:
		}
		total, err := cpuTime(pid)
		if err != nil {
			// The process has been reaped, so there is nothing left to watch.
			return
		}
		// Each call grants the plugin CPU time. The calls are counted after the CPU time is read, so that a call's
		// use is never charged before its grant is added.
		calls := p.cpuGrants.Swap(0)
		now := time.Now()
		period, used := now.Sub(looked), total-spent
		looked, spent = now, total

		if p.spec.CPU > 0 && !cpu.settle(period, used, calls, p.openCalls()) {
			p.Kill(cpuError(p.spec.CPU))
			return
		}
		// Memory is measured only if the process used CPU time, since a process that has not run has not grown.
		if p.spec.Memory > 0 && used > 0 {
			if err := checkMemory(pid, dir, p.spec.Memory); err != nil {
				p.Kill(err)
				return
			}
		}

		next := busyPeriod
		if calls == 0 && atRest(period, used) {
			next = restPeriod
		}
		// The timer fires on a multiple of the period, so that one wake-up of the host serves the monitors of
		// all plugins.
		timer.Reset(time.Until(time.Now().Truncate(next).Add(next)))
	}
}

// cpuTime returns the CPU time that all the threads of a process have used, including threads that have ended.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var ts unix.Timespec
	// The id of a process's CPU clock is computed as the C library's clock_getcpuclockid does it.
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &ts)
	return time.Duration(ts.Nano()), err
}

// openCalls returns how many calls to the plugin are in flight. While the plugin is starting there are none.
func (p *Process) openCalls() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == nil {
		return 0
	}
	return int64(p.conn.InFlight())
}
