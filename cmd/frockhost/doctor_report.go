package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/manifest"
)

// A findingStatus says how serious one of doctor's findings is.
type findingStatus string

const (
	statusOK   findingStatus = "ok"
	statusWarn findingStatus = "warn" // statusWarn means that some commands may not work.
	// statusFail means that no package can run, or that no call with side effects can.
	statusFail findingStatus = "fail"
)

// A finding is the outcome of one of doctor's checks.
type finding struct {
	Name        string        `json:"name"`
	Status      findingStatus `json:"status"`
	Message     string        `json:"message"`
	Diagnostics []string      `json:"diagnostics,omitempty"`
}

// A doctorReport holds all of doctor's findings. OK is true if none of them has statusFail.
type doctorReport struct {
	OK       bool               `json:"ok"`
	Findings []finding          `json:"findings"`
	Sandbox  host.SandboxReport `json:"sandbox"`
}

func (r *doctorReport) add(name string, status findingStatus, message string, diagnostics ...string) {
	r.Findings = append(r.Findings, finding{name, status, message, diagnostics})
	r.OK = r.OK && status != statusFail
}

// examine looks for what would keep frockhost from working on this machine, and always returns a report. It also
// returns an error if the composition exists but is unreadable or invalid.
func examine(ctx context.Context, path string, opts *host.Options) (doctorReport, error) {
	r := doctorReport{OK: true, Sandbox: host.ProbeSandbox(opts.Sandbox)}
	r.checkSandbox(opts.Sandbox)
	r.checkViews()
	r.checkTemp()

	var lock *composition.Lock
	file, err := composition.Load(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.add("composition", statusWarn, "there is no "+path, "Run frockhost init, or name one with -f.")
		err = nil
	case err != nil:
		r.add("composition", statusFail, path+" cannot be used")
	default:
		r.add("composition", statusOK, path)
		lock = r.checkLock(file)
		r.removePlaceholders(file)
		r.checkServers(ctx, file, lock, opts)
		r.checkRefusals(file, lock, opts)
		r.checkSecrets(file)
		r.checkModel(file, opts.Providers)
		r.checkState(ctx, file, opts)
	}
	r.checkGo(ctx, file, lock)
	return r, err
}

func (r *doctorReport) checkSandbox(mode host.Sandbox) {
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
		r.add("sandbox", statusOK, "enforced", lines...)
	case mode == host.SandboxRequired:
		lines = append(lines, "To run packages that you trust, set FROCKHOST_SANDBOX=best-effort.")
		r.add("sandbox", statusFail, "not available, so no package starts: "+r.Sandbox.Reason, lines...)
	default:
		r.add("sandbox", statusWarn, "not enforced: "+r.Sandbox.Reason, lines...)
	}
}

func (r *doctorReport) checkTemp() {
	dir, err := os.MkdirTemp("", "frockhost-doctor-")
	if err == nil {
		err = os.Remove(dir)
	}
	if err != nil {
		r.add("temporary folder", statusFail, err.Error(), "Set TMPDIR to a folder that you can write.")
		return
	}
	r.add("temporary folder", statusOK, os.TempDir())
}

func (r *doctorReport) checkLock(file *composition.File) *composition.Lock {
	const remedy = "Run: frockhost lock"
	name := filepath.Base(file.LockPath())
	lock, err := composition.LoadLock(file.LockPath())
	if errors.Is(err, fs.ErrNotExist) {
		r.add("lock", statusWarn, "there is no "+name, remedy)
		return nil
	}
	if err != nil {
		r.add("lock", statusFail, err.Error())
		return nil
	}
	var missing []string
	for _, m := range file.Members() {
		if _, ok := lock.Find(m.Source); !ok {
			missing = append(missing, m.Source)
		}
	}
	if len(missing) > 0 {
		r.add("lock", statusFail, name+" does not pin "+strings.Join(missing, ", "), remedy)
	} else {
		r.add("lock", statusOK, name+" pins every package")
	}
	return lock
}

// checkViews warns if programs are sandboxed here but user namespaces or FUSE are missing, since they then get less
// of their grants.
func (r *doctorReport) checkViews() {
	enforced := func(name string) bool {
		return slices.ContainsFunc(r.Sandbox.Guarantees, func(g host.Guarantee) bool { return g.Name == name && g.Enforced })
	}
	if enforced("commands") && !enforced("namespaces") {
		r.add("namespaces", statusWarn, "not available, so commands and MCP servers are refused a network, and folders that hold protected paths",
			sandbox.NamespaceRemedy()+".")
	}
	if enforced("namespaces") && !enforced("views") {
		r.add("FUSE", statusWarn, "not available, so commands and MCP servers get less of their workspace grants",
			"They cannot add or remove entries in a folder that leads to a protected path, such as the composition's.",
			"A server is refused a grant that has an exclude, or holds a hidden file such as .env.",
			sandbox.ViewRemedy)
	}
}

// removePlaceholders removes the dangling links that release 0.1.0 left in granted folders. It adds a finding
// only if there were any.
func (r *doctorReport) removePlaceholders(file *composition.File) {
	removed, err := host.RemovePlaceholders(file, false)
	switch {
	case err != nil:
		r.add("placeholders", statusWarn, "cannot remove the links that frockhost 0.1.0 left: "+err.Error(), "Delete them by hand.")
	case len(removed) > 0:
		r.add("placeholders", statusOK, "removed the links that frockhost 0.1.0 left", removed...)
	}
}

// checkGo compares the version of the user's Go toolchain with the version that the lock's packages were built
// with. file and lock may be nil.
func (r *doctorReport) checkGo(ctx context.Context, file *composition.File, lock *composition.Lock) {
	if file != nil && !slices.ContainsFunc(file.Members(), func(m composition.Member) bool { return mayNeedGo(m, lock) }) {
		r.add("go", statusOK, "no package needs it")
		return
	}
	cmd := exec.CommandContext(ctx, "go", "env", "GOVERSION")
	// go runs in the root folder so that no go.mod picks the toolchain, just as in a package's build.
	cmd.Dir = filepath.FromSlash("/")
	out, err := cmd.Output()
	if err != nil {
		r.add("go", statusWarn, err.Error(), "Go packages that are not built yet need it: https://go.dev/dl")
		return
	}
	version := strings.TrimSpace(string(out))
	if lock != nil {
		for _, pin := range lock.Packages {
			if pin.Runtime == manifest.RuntimeGo && pin.Build != nil && pin.Build.Go != version {
				r.add("go", statusWarn, fmt.Sprintf("this is %s, and %s was locked with %s", version, pin.ID, pin.Build.Go),
					fmt.Sprintf("Another Go builds other bytes. Set GOTOOLCHAIN=%s, or run: frockhost lock", pin.Build.Go))
				return
			}
		}
	}
	r.add("go", statusOK, version)
}

func mayNeedGo(member composition.Member, lock *composition.Lock) bool {
	switch member.Kind {
	case composition.BuiltinSource, composition.OCISource:
		return false
	case composition.GitSource:
		pin, pinned := lock.Find(member.Source)
		return !pinned || pin.Runtime == manifest.RuntimeGo
	}
	m, err := manifest.Load(member.Dir)
	return err != nil || m.Runtime.Kind == manifest.RuntimeGo
}
