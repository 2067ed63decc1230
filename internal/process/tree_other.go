//go:build !linux

package process

import "github.com/frockhost/frockhost/internal/sandbox"

// WatchTree waits for a program's processes to end. This system has no way to measure them, so it enforces no
// limit.
func WatchTree(f *sandbox.ProcessTree, _ TreeLimits) error {
	<-f.Done()
	return nil
}
