//go:build !linux

package project

// birthOf returns 0, which means that the time when a folder was made is unknown. Only Linux is asked for it.
func birthOf(string) int64 { return 0 }
