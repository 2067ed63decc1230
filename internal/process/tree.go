package process

import "time"

// TreeLimits limit a program and all its descendants together. Zero means no limit.
type TreeLimits struct {
	Memory int64
	// CPU is the CPU time that each call adds to the program's allowance.
	CPU time.Duration
	// Calls returns how many calls have begun since it was last asked, and how many are in flight.
	Calls func() (begun, open int64)
}
