package process

import (
	"time"

	"golang.org/x/sys/unix"
)

// How often a process is looked at. One at rest costs one system call a look.
const (
	busyPeriod = 50 * time.Millisecond
	restPeriod = 250 * time.Millisecond
)

// monitor kills the process when it is over a limit, and returns when it has
// ended. dir is the plugin's folder.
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
			return // it has been reaped
		}
		// Read after the clock, so that no call's time is seen without its share.
		calls := p.topUps.Swap(0)
		now := time.Now()
		period, used := now.Sub(looked), total-spent
		looked, spent = now, total

		if p.spec.CPU > 0 && !cpu.settle(period, used, calls, p.openCalls()) {
			p.Kill(cpuError(p.spec.CPU))
			return
		}
		// A process that has not run has not grown.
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
		// On the clock's multiples, so that one wake-up serves every monitor.
		timer.Reset(time.Until(time.Now().Truncate(next).Add(next)))
	}
}

// cpuTime returns what all threads of a process have used, past ones too.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var ts unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &ts) // as clock_getcpuclockid does
	return time.Duration(ts.Nano()), err
}

// openCalls returns how many calls are in flight. During the start there are none.
func (p *Process) openCalls() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == nil {
		return 0
	}
	return int64(p.conn.InFlight())
}
