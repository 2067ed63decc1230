package program

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/view"
)

// maxIncidents is how many of its latest incidents a process remembers.
const maxIncidents = 32

// An adviser explains those of a sandboxed program's failures that its confinement causes. The program gets only an
// error number from the kernel, which tells its user nothing of the remedy.
type adviser struct {
	spec   *Spec
	grants *advice.Adviser
	layout advice.Layout
	// proxy is nil if the program has no network and is not watched.
	proxy *egress.Proxy
	// tapped is set if the host sees every connection that is refused.
	tapped bool
	views  []*view.View
	// noViews is set if the program may write to a folder and the system has no FUSE views.
	noViews bool

	mu        sync.Mutex
	incidents []incident
	latest    Mark
}

// A Mark is a moment in the life of a process. It tells the troubles of one call from earlier ones.
type Mark int

// An incident is a connection that was refused or that failed.
type incident struct {
	mark Mark
	text string
	// refusal is zero unless a grant would have helped.
	refusal advice.Refusal
}

// A Failure is an error that a program has reported.
type Failure struct {
	advice.Failure
	// Since is when the call began. Starting is set instead if the program has failed to start.
	Since    Mark
	Starting bool
	// Shared is set if several clients have called the process. A connection does not say whose call it is for, so the
	// advice then names only what the error itself names.
	Shared bool
}

func (s *Spec) adviser(p *sandbox.Program, proxy *egress.Proxy, sockets sandbox.Sockets) *adviser {
	grants := &advice.Adviser{File: s.File, StateDir: s.StateDir, Private: s.Private, Mask: s.Vault.For(s.Package.Grants).Mask, Record: s.Refusals}
	a := &adviser{
		spec: s, grants: grants.For(s.Package), proxy: proxy, tapped: sockets.Tap != nil,
		layout: advice.Layout{Dir: s.Dir, Argv: p.Argv, Own: slices.Concat(p.Own, p.Read), Confined: s.IsConfined()},
	}
	if s.Tree != "" {
		a.layout.Tree = hostfs.RealPath(s.Tree)
	}
	for _, v := range p.Views {
		if served, ok := v.Server.(*view.View); ok {
			a.views = append(a.views, served)
		}
	}
	writes := slices.ContainsFunc(p.Roots, func(r sandbox.Root) bool { return r.Write })
	a.noViews = writes && p.Mode != sandbox.Off && s.views() != nil
	return a
}

// Observe takes note of the connections that have been refused so far, keeps them for doctor, and returns the present
// moment. hints is any text that may hold the URLs which the program was to fetch.
func (p *Process) Observe(hints string) Mark {
	a := p.adviser
	if a.proxy == nil {
		return 0
	}
	var refusals []advice.Refusal
	a.mu.Lock()
	for _, trouble := range a.proxy.Troubles() {
		a.latest++
		next := incident{mark: a.latest, text: trouble.Text}
		if trouble.Denial != (egress.Denial{}) {
			next.refusal = a.grants.OfDenial(trouble.Denial, hints)
			refusals = append(refusals, next.refusal)
		}
		a.incidents = append(a.incidents[max(0, len(a.incidents)+1-maxIncidents):], next)
	}
	now := a.latest
	a.mu.Unlock()
	a.grants.Remember(refusals)
	return now
}

// Advice returns the likely cause of a failure and its remedy, in one or more lines, if the program's confinement may
// be the cause. Otherwise it returns "".
func (p *Process) Advice(ctx context.Context, f Failure) string {
	a, hints := p.adviser, f.Arguments+"\n"+f.Text
	p.Observe(hints)
	if cause := a.certainCause(f.Text); cause != "" {
		return "frockhost: " + cause
	}
	refusals := a.refusedFiles(f)
	incidents, withheld := a.incidentsBehind(f, len(refusals) > 0)
	refusals = append(refusals, a.refusedHosts(ctx, f, incidents)...)
	a.grants.Remember(refusals)
	if lines := a.grants.Advise(refusals).Text(f.Starting); lines != "" {
		return lines
	}
	if cause := a.likelyCause(f.Text, incidents, withheld); cause != "" {
		return "frockhost: " + cause
	}
	return ""
}

// refusedFiles returns the files that a server's error says it could not use. A command's output is not read, since it
// is full of errors that its tests provoke. Nor is an isolated sub-agent's, which no grant would help.
func (a *adviser) refusedFiles(f Failure) []advice.Refusal {
	if a.spec.OneCall || a.spec.ReadOnly || a.spec.Isolation.Tree != nil {
		return nil
	}
	return a.grants.ReadFiles(f.Failure, a.layout)
}

// refusedHosts returns the refusals among incidents. If the host cannot see them all, it adds those in the error.
func (a *adviser) refusedHosts(ctx context.Context, f Failure, incidents []incident) (all []advice.Refusal) {
	var refusals []advice.Refusal
	for _, i := range incidents {
		if i.refusal.Host != "" && !slices.Contains(refusals, i.refusal) {
			refusals = append(refusals, i.refusal)
		}
	}
	if !a.tapped && a.layout.Confined {
		for _, denial := range advice.ReadHosts(f.Text) {
			refusals = append(refusals, a.grants.OfDenial(denial, f.Arguments+"\n"+f.Text))
		}
	}
	for _, r := range refusals {
		all = append(all, a.grants.WithAddresses(ctx, a.spec.network, r)...)
	}
	return all
}

// incidentsBehind returns the incidents that may have caused a failure, latest first. explained says that the error has
// shown another cause. withheld reports that incidents were left out because they may be another client's.
func (a *adviser) incidentsBehind(f Failure, explained bool) (incidents []incident, withheld bool) {
	a.mu.Lock()
	all := slices.Clone(a.incidents)
	a.mu.Unlock()
	slices.Reverse(all)
	aboutNetwork := says(f.Text, networkWords...)
	incidents = slices.DeleteFunc(slices.Clone(all), func(i incident) bool { return i.mark <= f.Since })
	if len(incidents) == 0 && aboutNetwork && !f.Shared {
		incidents = all // A server that connects as it starts reports the same failure at every call.
	}
	named := slices.DeleteFunc(slices.Clone(incidents), func(i incident) bool { return !i.isNamedIn(f.Text) })
	switch {
	case len(named) > 0:
		return named, false
	case f.Shared:
		return nil, len(incidents) > 0
	case explained && !aboutNetwork:
		return nil, false
	}
	return incidents, false
}

// isNamedIn reports whether an error names the host that was refused, and its port if that is an unusual one.
func (i incident) isNamedIn(failure string) bool {
	r := i.refusal
	host := r.Host != "" && says(failure, r.Host) || r.Host == "localhost" && says(failure, "127.0.0.1", "::1")
	return host && (r.Port == 0 || r.Port == 80 || r.Port == 443 || says(failure, strconv.Itoa(int(r.Port))))
}

func says(failure string, words ...string) bool {
	failure = strings.ToLower(failure)
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(failure, w) })
}

// networkWords are found in what programs say of a connection that failed.
var networkWords = []string{
	"econnrefused", "econnreset", "enotfound", "eai_again", "enetunreach", "epipe", "fetch failed", "socket hang up", "socket disconnected",
	"connection refused", "connection reset", "connection terminated", "connection closed", "closed the connection", "network is unreachable",
	"no such host", "could not resolve", "name or service not known", "name resolution", "certificate", "net::err_", "forbidden", "bad gateway",
}

const cannotMap = "a file in a workspace grant cannot be mapped as shared memory, which a database may need. "

// certainCause returns the cause of a failure that no further grant of a host or a folder would mend, or "".
func (a *adviser) certainCause(failure string) string {
	for _, v := range a.views {
		if path := v.Mapped(); path != "" {
			return cannotMap + fmt.Sprintf("Keep the database in a folder of its own, and grant that with direct: true. It is now in %q.", filepath.Dir(path))
		}
	}
	switch {
	case says(failure, "pyenv", "asdf", "rbenv", "nodenv", "/shims/") && says(failure, "permission denied") && !says(failure, "[errno 13]", "eacces"):
		return "a version manager's shim cannot run confined. Name the real program, which a command such as `pyenv which python3` prints."
	case says(failure, "index.lock") && says(failure, "read-only file system", "permission denied"):
		return "no program may change .git, since git would run what it put there. Commit the changes yourself."
	}
	return ""
}

// likelyCause returns a guess at the cause of a failure for which no refusal is known, or "".
func (a *adviser) likelyCause(failure string, incidents []incident, withheld bool) string {
	latest := slices.IndexFunc(incidents, func(i incident) bool { return i.text != "" })
	switch {
	case withheld:
		return "a connection has failed, which may have been for another client. To see what was refused, run: frockhost doctor " + a.grants.ID
	case latest >= 0 && says(failure, networkWords...):
		return text.Line(a.spec.loggable(incidents[latest].text))
	case len(a.views) > 0 && says(failure, "no such device", "enodev") && !says(failure, "no such device or address"):
		return cannotMap + "If that is the cause, grant the file's folder with direct: true."
	case len(a.views) > 0 && (says(failure, "directory not empty", "enotempty") || says(failure, ".env") && says(failure, "permission denied", "eacces")):
		return "a hidden file, such as .env, cannot be read, made or removed. If that is the cause, name it under include in the workspace grant."
	case a.noViews && says(failure, "read-only file system", "erofs"):
		return "without FUSE, no entry can be added to or removed from a folder that leads to a protected path. " + sandbox.ViewRemedy
	case a.layout.Confined && says(failure, "econnrefused", "eai_again", "enetunreach", "connection refused", "network is unreachable"):
		return "a program reaches only the hosts and ports that its http and tcp grants name."
	}
	return ""
}
