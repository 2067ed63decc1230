package program

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/view"
)

// An adviser explains a sandboxed program's failures that are caused by how its granted folders are mounted, with
// or without FUSE. The program gets only an error number from the kernel, which tells its user nothing of the
// remedy.
type adviser struct {
	views []*view.View
	// noViews is set if the program may write to a folder and the system has no FUSE views.
	noViews bool
}

func (s *Spec) adviser(p *sandbox.Program) (a adviser) {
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
	for _, v := range p.adviser.views {
		if path := v.Mapped(); path != "" {
			return cannotMap + fmt.Sprintf("Keep the database in a folder of its own, and grant that with direct: true. It is now in %q.", filepath.Dir(path))
		}
	}
	switch {
	case len(p.adviser.views) > 0 && says("no such device", "enodev") && !says("no such device or address"):
		return cannotMap + "If that is the cause, grant the file's folder with direct: true."
	case says("index.lock") && says("read-only file system", "permission denied"):
		return "frockhost: no program may change .git, since git would run what it put there. Commit the changes yourself."
	case len(p.adviser.views) > 0 && (says("directory not empty", "enotempty") || says(".env") && says("permission denied", "eacces")):
		return "frockhost: a hidden file, such as .env, cannot be read, made or removed. If that is the cause, name it under include in the workspace grant."
	case p.adviser.noViews && says("read-only file system", "erofs"):
		return "frockhost: without FUSE, no entry can be added to or removed from a folder that leads to a protected path. " + sandbox.ViewRemedy
	}
	return ""
}
