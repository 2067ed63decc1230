package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// checkGo compares the user's Go with the one that made the lock. file and lock may be nil.
func (r *Report) checkGo(ctx context.Context, file *composition.File, lock *composition.Lock) {
	if file != nil && !slices.ContainsFunc(file.Members(), mayNeedGo) {
		r.add("go", OK, "no package needs it")
		return
	}
	cmd := exec.CommandContext(ctx, "go", "env", "GOVERSION")
	cmd.Dir = filepath.FromSlash("/") // where no go.mod picks a toolchain, as none does for a build
	out, err := cmd.Output()
	if err != nil {
		r.add("go", Warn, err.Error(), "Go packages that are not built yet need it: https://go.dev/dl")
		return
	}
	version := strings.TrimSpace(string(out))
	if lock != nil {
		for _, pin := range lock.Packages {
			if pin.Runtime == manifest.RuntimeGo && pin.Build != nil && pin.Build.Go != version {
				r.add("go", Warn, fmt.Sprintf("this is %s, and %s was locked with %s", version, pin.ID, pin.Build.Go),
					fmt.Sprintf("Another Go builds other bytes. Set GOTOOLCHAIN=%s, or run: frockhost lock", pin.Build.Go))
				return
			}
		}
	}
	r.add("go", OK, version)
}

func mayNeedGo(member composition.Member) bool {
	if member.Builtin != "" {
		return false
	}
	m, err := manifest.Load(member.Dir)
	return err != nil || m.Runtime.Kind == manifest.RuntimeGo
}
