//go:build !linux

package process

// monitor enforces no limit, since this system has no way to measure a process. sandbox.Probe tells the user
// so.
func (*Process) monitor(string) {}
