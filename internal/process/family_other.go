//go:build !linux

package process

import "github.com/frockhost/frockhost/internal/sandbox"

// WatchFamily waits for the family to end. This system has nothing to measure it with.
func WatchFamily(f *sandbox.Family, _ FamilyLimits) error {
	<-f.Done()
	return nil
}
