//go:build !linux

package process

// monitor has nothing to measure with on this system, which sandbox.Probe reports.
func (*Process) monitor(string) {}
