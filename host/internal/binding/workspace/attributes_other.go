//go:build !linux && !darwin

package workspace

import "os"

func copyAttributes(_, _ *os.File) error { return nil }
