//go:build !linux && !darwin && !windows

package keyboard

import "os"

func flush(*os.File) {}
