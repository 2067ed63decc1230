//go:build !linux && !darwin && !windows

package cli

import "os"

func flush(*os.File) {}
