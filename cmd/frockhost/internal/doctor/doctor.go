// Package doctor looks for what would keep frockhost from working on this machine.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

// A Status grades a finding.
type Status string

const (
	OK   Status = "ok"
	Warn Status = "warn" // some commands may not work
	Fail Status = "fail" // no package can run, or no call with effects
)

// A Finding is the outcome of one check.
type Finding struct {
	Name        string   `json:"name"`
	Status      Status   `json:"status"`
	Message     string   `json:"message"`
	Diagnostics []string `json:"diagnostics,omitempty"`
}

// A Report is OK if no finding is a [Fail].
type Report struct {
	OK       bool               `json:"ok"`
	Findings []Finding          `json:"findings"`
	Sandbox  host.SandboxReport `json:"sandbox"`
}

func (r *Report) add(name string, status Status, message string, diagnostics ...string) {
	r.Findings = append(r.Findings, Finding{name, status, message, diagnostics})
	r.OK = r.OK && status != Fail
}

// Examine always returns a report. The error is that of a composition that
// exists and is unreadable or invalid.
func Examine(ctx context.Context, path string, opts *host.Options) (Report, error) {
	r := Report{OK: true, Sandbox: host.ProbeSandbox(opts.Sandbox)}
	r.checkSandbox(opts.Sandbox)
	r.checkViews()
	r.checkTemp()

	var lock *composition.Lock
	file, err := composition.Load(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.add("composition", Warn, "there is no "+path, "Run frockhost init, or name one with -f.")
		err = nil
	case err != nil:
		r.add("composition", Fail, path+" cannot be used")
	default:
		r.add("composition", OK, path)
		lock = r.checkLock(file)
		r.removePlaceholders(file)
		r.checkServers(file)
		r.checkSecrets(file)
		r.checkModel(file, opts.Providers)
		r.checkState(ctx, file, opts)
	}
	r.checkGo(ctx, file, lock)
	return r, err
}

func (r *Report) checkSandbox(mode host.Sandbox) {
	var lines []string
	for _, g := range r.Sandbox.Guarantees {
		enforced := "yes"
		if !g.Enforced {
			enforced = "NO"
		}
		lines = append(lines, fmt.Sprintf("%-3s %-11s %s", enforced, g.Name, g.Detail))
	}
	switch {
	case r.Sandbox.Enforced:
		r.add("sandbox", OK, "enforced", lines...)
	case mode == host.SandboxRequired:
		lines = append(lines, "To run packages that you trust, set FROCKHOST_SANDBOX=best-effort.")
		r.add("sandbox", Fail, "not available, so no package starts: "+r.Sandbox.Reason, lines...)
	default:
		r.add("sandbox", Warn, "not enforced: "+r.Sandbox.Reason, lines...)
	}
}

func (r *Report) checkTemp() {
	dir, err := os.MkdirTemp("", "frockhost-doctor-")
	if err == nil {
		err = os.Remove(dir)
	}
	if err != nil {
		r.add("temporary folder", Fail, err.Error(), "Set TMPDIR to a folder that you can write.")
		return
	}
	r.add("temporary folder", OK, os.TempDir())
}

func (r *Report) checkLock(file *composition.File) *composition.Lock {
	const remedy = "Run: frockhost lock"
	name := filepath.Base(file.LockPath())
	lock, err := composition.LoadLock(file.LockPath())
	if errors.Is(err, fs.ErrNotExist) {
		r.add("lock", Warn, "there is no "+name, remedy)
		return nil
	}
	if err != nil {
		r.add("lock", Fail, err.Error())
		return nil
	}
	var missing []string
	for _, m := range file.Members() {
		if _, ok := lock.Find(m.Source); !ok {
			missing = append(missing, m.Source)
		}
	}
	if len(missing) > 0 {
		r.add("lock", Fail, name+" does not pin "+strings.Join(missing, ", "), remedy)
	} else {
		r.add("lock", OK, name+" pins every package")
	}
	return lock
}
