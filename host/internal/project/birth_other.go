//go:build !linux

package project

// birthOf returns an [entry]'s Born.
func birthOf(string) int64 { return 0 }
