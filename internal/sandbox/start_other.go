//go:build !(linux && (amd64 || arm64))

package sandbox

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

func thisSystem() system {
	return system{missing: []string{"confinement needs Linux on amd64 or arm64, and this is " + runtime.GOOS + "/" + runtime.GOARCH}}
}

// Start runs c unconfined and by its path, or returns an *UnavailableError if
// its mode forbids that.
func Start(c Command) (*Child, error) {
	if err := thisSystem().admit(c.Mode); err != nil {
		return nil, err
	}
	if err := c.permit(); err != nil {
		return nil, err
	}
	path, err := filepath.Abs(c.Program.Name())
	if err != nil {
		return nil, err
	}
	return spawn(path, c, withSystemRoot(c.Env))
}

func withSystemRoot(env []string) []string {
	// Sockets do not work on Windows without the SYSTEMROOT variable.
	if runtime.GOOS == "windows" {
		return append(slices.Clip(env), "SYSTEMROOT="+os.Getenv("SYSTEMROOT"))
	}
	return env
}
