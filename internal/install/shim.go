package install

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// IsShim reports whether the program at path, which is called node or python, is a version manager's stand-in for it.
// That is a script, as with pyenv and asdf, or a link to the manager itself, as with mise and Volta.
func IsShim(path string) bool {
	target := hostfs.RealPath(path)
	name := strings.ToLower(filepath.Base(target))
	return strings.HasPrefix(head(target), "#!") || !strings.HasPrefix(name, "node") && !strings.HasPrefix(name, "python")
}

// BehindShim runs a shim, and returns the Node.js or the Python that it starts, or "".
func BehindShim(ctx context.Context, shim string) string {
	if filepath.Base(shim) == "node" {
		return outputOf(ctx, shim, "-p", "process.execPath")
	}
	if python, ok := identify(ctx, shim); ok {
		return python.path
	}
	return ""
}

// outputOf returns what a program prints, or "" if it fails. The program starts in the root folder, so that no file of a
// project, such as .python-version or mise.toml, chooses what a version manager runs.
func outputOf(ctx context.Context, path string, args ...string) string {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.WaitDelay = string(filepath.Separator), time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}
