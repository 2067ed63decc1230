package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/manifest"
)

// A packageDiagnosis is what doctor says of one package.
type packageDiagnosis struct {
	ID       string    `json:"id"`
	Source   string    `json:"source"`
	OK       bool      `json:"ok"`
	Findings []finding `json:"findings"`
	host.Advice
}

func (a *app) doctorPackage(ctx context.Context, id string) error {
	file, err := composition.Load(a.File)
	if err != nil {
		return err
	}
	lock, _ := composition.LoadLock(file.LockPath()) // checkPin reports a lock that cannot be used.
	member, m, err := findByID(file, lock, id)
	if err != nil {
		return err
	}
	r := doctorReport{OK: true}
	r.checkPin(file, member)
	r.checkServer(ctx, file, lock, member, a.hostOptions())
	r.checkSecretsOf(member, file.Secrets())
	r.checkLogin(file, member, m, a.hostOptions())
	advice, err := host.Refused(file, member.Source, m, a.hostOptions())
	if err != nil {
		r.add("refused", statusWarn, "the record cannot be read: "+err.Error())
	} else if len(advice.Findings) == 0 {
		r.add("refused", statusOK, "nothing lately that is not granted by now")
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}

	if a.JSON {
		a.stdout.JSON(packageDiagnosis{ID: id, Source: member.Source, OK: r.OK, Findings: r.Findings, Advice: advice})
	} else {
		a.printFindings(r.Findings)
		a.printAdvice(advice)
	}
	if !r.OK {
		return errReported
	}
	return nil
}

// printAdvice prints the lines of the composition with no margin, so that they can be pasted as they are.
func (a *app) printAdvice(advice host.Advice) {
	for _, f := range advice.Findings {
		if f.Time.IsZero() {
			a.stdout.Linef("warn args: %s", f.Message)
		} else {
			a.stdout.Linef("warn refused %s: %s", f.Time.Local().Format(time.DateTime), f.Message)
		}
	}
	lines := advice.Lines(false)
	if len(lines) > 0 {
		a.stdout.Linef("A package can try anything, so grant only what it should have.")
	}
	for _, line := range lines {
		a.stdout.Block(line)
	}
}

// manifestOf returns as much of a member's manifest as its pin holds. Without a pin it reads the member's folder, and
// returns nil if that fails. lock may be nil.
func manifestOf(member composition.Member, lock *composition.Lock) *manifest.Manifest {
	if pin, ok := lock.Find(member.Source); ok {
		return &manifest.Manifest{ID: pin.ID, Runtime: manifest.Runtime{Kind: pin.Runtime, URL: pin.URL}, Permissions: pin.Permissions}
	}
	if member.Dir == "" {
		return nil
	}
	m, err := manifest.Load(member.Dir)
	if err != nil {
		return nil
	}
	return m
}

func findByID(file *composition.File, lock *composition.Lock, id string) (composition.Member, *manifest.Manifest, error) {
	var known []string
	for _, member := range file.Members() {
		switch m := manifestOf(member, lock); {
		case m == nil:
		case m.ID == id:
			return member, m, nil
		default:
			known = append(known, m.ID)
		}
	}
	return composition.Member{}, nil, usagef("no package has the id %q%s", id, suggest.Hint(id, known))
}

func (r *doctorReport) checkPin(file *composition.File, member composition.Member) {
	lock, err := composition.LoadLock(file.LockPath())
	if pin, ok := lock.Find(member.Source); ok {
		r.add("lock", statusOK, fmt.Sprintf("%s is pinned at version %s", member.Source, pin.Version))
	} else if err != nil {
		r.checkLock(file)
	} else {
		r.add("lock", statusFail, member.Source+" is not pinned", "Run: frockhost lock")
	}
}

// checkSecretsOf says where each secret is that a package uses, or that it is missing.
func (r *doctorReport) checkSecretsOf(member composition.Member, secrets map[string]composition.Secret) {
	values := slices.AppendSeq(slices.Clone(member.Args), maps.Values(member.Grants.Env))
	for _, g := range member.Grants.HTTP {
		values = slices.AppendSeq(values, maps.Values(g.Headers))
	}
	names := slices.Concat(composition.SecretsIn(values...), member.Grants.Secrets)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if from, err := findSecret(secrets[name]); err != nil {
			r.add("secret "+name, statusWarn, err.Error())
		} else {
			r.add("secret "+name, statusOK, from)
		}
	}
}

func (r *doctorReport) checkLogin(file *composition.File, member composition.Member, m *manifest.Manifest, opts *host.Options) {
	if !m.Runtime.IsRemote() {
		return
	}
	switch status, err := host.LoginOf(file.Path(), m, opts); {
	case slices.ContainsFunc(member.Grants.HTTP, func(g composition.HTTPGrant) bool { return g.Headers["Authorization"] != "" }):
		r.add("login", statusOK, "none is needed, since its http grant adds a token")
	case err != nil:
		r.add("login", statusWarn, err.Error())
	case status == host.LoginNeeded:
		r.add("login", statusWarn, "the server wants one, and there is none that lasts", "Run: frockhost login "+m.ID)
	case status == host.LoggedIn:
		r.add("login", statusOK, "there is one; nothing was sent, so the server has yet to accept it")
	default:
		r.add("login", statusOK, "there is none, and the server has not asked for one")
	}
}

// checkRefusals points to the packages that have been refused something lately. lock may be nil.
func (r *doctorReport) checkRefusals(file *composition.File, lock *composition.Lock, opts *host.Options) {
	for _, member := range file.Members() {
		m := manifestOf(member, lock)
		if m == nil {
			continue
		}
		if advice, err := host.Refused(file, member.Source, m, opts); err != nil || len(advice.Findings) > 0 {
			r.add("package "+m.ID, statusWarn, "it has been refused hosts or folders lately, or its args name a folder that it is not granted", "To see which, run: frockhost doctor "+m.ID)
		}
	}
}
