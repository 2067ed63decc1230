package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"runtime"
	"slices"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// checkServer checks that a member which is a wrapped MCP server is installed, and has its interpreter and its secrets.
// lock may be nil.
func (r *doctorReport) checkServer(ctx context.Context, file *composition.File, lock *composition.Lock, member composition.Member, opts *host.Options) {
	pin, pinned := lock.Find(member.Source)
	if member.IsFetched() && pinned {
		r.checkFetched(file, member, pin, opts)
	}
	if member.RunsPython() {
		r.checkPython(ctx, file, opts)
	}
	if member.Dir == "" {
		return
	}
	m, err := manifest.Load(member.Dir)
	if err != nil {
		r.add("package "+member.Source, statusWarn, "its manifest cannot be read", err.Error())
		return
	}
	if len(m.Runtime.Command) == 0 {
		return
	}
	name, before := "server "+m.ID, len(r.Findings)
	r.checkInstalled(ctx, name, member, m.Runtime.Command, pin.Artifact(runtime.GOOS+"/"+runtime.GOARCH))
	r.checkServerSecrets(name, member, file.Secrets())
	r.checkInterpreter(name, m.Runtime.Command, member.Dir, len(r.Findings) == before)
}

// checkPython looks for the interpreter of Python cells.
func (r *doctorReport) checkPython(ctx context.Context, file *composition.File, opts *host.Options) {
	path, err := host.CellPython(ctx, file, opts)
	if problem, ok := errors.AsType[*composition.Problem](err); ok {
		r.add("python3", statusFail, problem.Message, problem.Diagnostics...)
	} else if err == nil {
		r.add("python3", statusOK, "cells run with "+path+", which is not pinned")
	}
}

// checkFetched says whether a package from a registry or git is on this machine, and checks it if it is a server. It
// fetches nothing.
func (r *doctorReport) checkFetched(file *composition.File, member composition.Member, pin composition.Pin, opts *host.Options) {
	switch stored, err := host.Stored(file.Path(), pin, opts); {
	case errors.Is(err, fs.ErrNotExist):
		r.add("package "+pin.ID, statusOK, "it is not on this machine yet, and is fetched on first use", "To get it now, run: frockhost fetch")
	case err != nil:
		r.add("package "+pin.ID, statusWarn, "its stored code cannot be used: "+err.Error(), "To restore it, run: frockhost fetch")
	case stored.Dir != "":
		name, before := "server "+pin.ID, len(r.Findings)
		r.checkServerSecrets(name, member, file.Secrets())
		r.checkInterpreter(name, stored.Manifest.Runtime.Command, stored.Dir, len(r.Findings) == before)
	}
}

// checkInterpreter looks for the program that runs the server in dir. It names one that it finds only if the server
// is otherwise well.
func (r *doctorReport) checkInterpreter(name string, command []string, dir string, well bool) {
	interpreter := tree.Interpreter(command, dir)
	if interpreter == "" || interpreter == tree.Missing(command, dir) {
		return
	}
	if path, err := exec.LookPath(cmp.Or(install.EvidentPython(interpreter), interpreter)); err != nil {
		r.add(name, statusWarn, err.Error(), "Install it, or add its folder to the PATH.")
	} else if well {
		r.add(name, statusOK, "runs with "+path+", which is not pinned")
	}
}

// checkServers checks each of the file's servers. lock may be nil.
func (r *doctorReport) checkServers(ctx context.Context, file *composition.File, lock *composition.Lock, opts *host.Options) {
	for _, member := range file.Members() {
		r.checkServer(ctx, file, lock, member, opts)
	}
}

// checkInstalled compares a server's folder with its pin, which is empty if the lock has none.
func (r *doctorReport) checkInstalled(ctx context.Context, name string, member composition.Member, command []string, pinned manifest.Digest) {
	hash := sha256.New()
	if err := tree.Write(ctx, hash, member.Dir); err != nil {
		r.add(name, statusWarn, "its folder cannot be pinned", err.Error())
		return
	}
	deps, err := install.Locked(member.Dir)
	switch missing := tree.Missing(command, member.Dir); {
	case pinned == manifest.Digest(fmt.Sprintf("sha256:%x", hash.Sum(nil))):
	case err != nil:
		r.add(name, statusWarn, "its dependencies cannot be installed", err.Error())
	case deps != nil && deps.Due():
		r.add(name, statusWarn, "its "+deps.Folder()+" is missing or out of date, and is installed when it is next needed",
			"To install it now, run: frockhost fetch")
	case missing != "":
		r.add(name, statusWarn, "it is not installed: "+missing+" is missing", tree.InstallRemedy(member.Source))
	case pinned != "":
		r.add(name, statusWarn, "its folder differs from the lock, so it starts only where the state folder holds the locked copy",
			"Install it as it was when it was locked. To see what differs, run: frockhost verify")
	}
}

// checkServerSecrets warns of each secret that a server's arguments or variables need, and that is missing.
func (r *doctorReport) checkServerSecrets(name string, member composition.Member, secrets map[string]composition.Secret) {
	for _, secret := range composition.SecretsIn(slices.AppendSeq(slices.Clone(member.Args), maps.Values(member.Grants.Env))...) {
		if _, err := findSecret(secrets[secret]); err != nil {
			r.add(name, statusWarn, fmt.Sprintf("it cannot start without the secret %s: %v", secret, err))
		}
	}
}

// checkLastStart reports what kept packages from starting when a host last tried, and any quarantine. That is how
// doctor knows of a server that is dead or unreachable, without starting or contacting it.
func (r *doctorReport) checkLastStart(ctx context.Context, state *host.State) {
	setback, err := state.LastSetback(ctx)
	if err != nil {
		r.add("last start", statusWarn, "its outcome cannot be read: "+err.Error())
		return
	}
	var lines []string
	for _, f := range setback.Failures {
		lines = append(lines, fmt.Sprintf("%s (%s): %s", f.Package, f.Phase, f.Message))
	}
	switch id := manifest.Digest(setback.GenerationID).Short(); {
	case setback.Quarantined:
		r.add("quarantine", statusWarn, "generation "+id+" is quarantined, so what failed in it is no longer tried",
			append(lines, "Change it, or to try it again run: frockhost generations --clear "+id)...)
	case len(lines) > 0:
		r.add("last start", statusWarn, "not every package started; the next start tries again",
			append(lines, "For the details, run: frockhost failures")...)
	}
}
