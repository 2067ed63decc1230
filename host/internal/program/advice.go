package program

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/view"
)

// An adviser explains a sandboxed program's failures that are caused by its network, or by how its granted folders
// are mounted. The program gets only an error number from the kernel, which tells its user nothing of the remedy.
type adviser struct {
	spec *Spec
	// proxy is nil if the program has no network.
	proxy *egress.Proxy
	views []*view.View
	// noViews is set if the program may write to a folder and the system has no FUSE views.
	noViews bool
}

// networkWords are found in what programs say of a connection that failed.
var networkWords = []string{
	"econnrefused", "econnreset", "enotfound", "eai_again", "enetunreach", "epipe", "fetch failed", "socket hang up", "socket disconnected",
	"connection refused", "connection reset", "connection terminated", "connection closed", "closed the connection", "network is unreachable",
	"no such host", "could not resolve", "name or service not known", "name resolution", "certificate", "net::err_", "forbidden", "bad gateway",
}

// network returns the likely cause of a failed connection, or "".
func (a adviser) network() string {
	if a.proxy != nil {
		if trouble := a.proxy.Trouble(); trouble != "" {
			return "frockhost: " + a.spec.loggable(trouble)
		}
	}
	return ""
}

func (s *Spec) adviser(p *sandbox.Program, proxy *egress.Proxy) adviser {
	a := adviser{spec: s, proxy: proxy}
	for _, v := range p.Views {
		if served, ok := v.Server.(*view.View); ok {
			a.views = append(a.views, served)
		}
	}
	writes := slices.ContainsFunc(p.Roots, func(r sandbox.Root) bool { return r.Write })
	a.noViews = writes && p.Mode != sandbox.Off && s.views() != nil
	return a
}

// Advice returns a line with the likely cause and remedy of a failure that the program reported, if its
// confinement may be the cause. Otherwise it returns "".
func (p *Process) Advice(failure string) string {
	const cannotMap = "frockhost: a file in a workspace grant cannot be mapped as shared memory, which a database may need. "
	failure = strings.ToLower(failure)
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(failure, w) })
	}
	if says(networkWords...) {
		if cause := p.adviser.network(); cause != "" {
			return cause
		}
	}
	for _, v := range p.adviser.views {
		if path := v.Mapped(); path != "" {
			return cannotMap + fmt.Sprintf("Keep the database in a folder of its own, and grant that with direct: true. It is now in %q.", filepath.Dir(path))
		}
	}
	switch {
	case len(p.adviser.views) > 0 && says("no such device", "enodev") && !says("no such device or address"):
		return cannotMap + "If that is the cause, grant the file's folder with direct: true."
	case says("pyenv", "asdf", "rbenv", "nodenv", "/shims/") && says("permission denied"):
		return "frockhost: a version manager's shim cannot run confined. Name the real program, which a command such as `pyenv which python3` prints."
	case says("index.lock") && says("read-only file system", "permission denied"):
		return "frockhost: no program may change .git, since git would run what it put there. Commit the changes yourself."
	case len(p.adviser.views) > 0 && (says("directory not empty", "enotempty") || says(".env") && says("permission denied", "eacces")):
		return "frockhost: a hidden file, such as .env, cannot be read, made or removed. If that is the cause, name it under include in the workspace grant."
	case p.adviser.noViews && says("read-only file system", "erofs"):
		return "frockhost: without FUSE, no entry can be added to or removed from a folder that leads to a protected path. " + sandbox.ViewRemedy
	case p.adviser.spec.Sandbox != sandbox.Off && says("econnrefused", "eai_again", "enetunreach", "connection refused", "network is unreachable"):
		return "frockhost: a program reaches only the hosts and ports that its http and tcp grants name."
	}
	return ""
}
