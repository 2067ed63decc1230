// Package migrate moves the servers in an MCP client's file behind frockhost. It prints nothing.
//
// [Project.Import] turns each entry into a plan, which is a request to package manage, and adds it. [Project.Connect]
// then puts frockhost in the client's file, and takes out the entries that a package stands for.
//
// # Invariants
//
//   - No record is kept of what was imported. Both commands make an entry's plan afresh and compare it with the
//     composition, so they work in any clone, and an entry that someone has changed no longer matches.
//   - A plan holds a literal credential only as the value of a secret, which is lent to the trial and never written.
//   - The file may be a stranger's. With no question asked, a server gets to read folders in the project, and to reach
//     the database or the address that its entry spells out. It never gets a connection to another machine along
//     with one of the user's variables, a folder or a port of this machine.
package migrate

import (
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// A Project is a composition, and the folder that clients open.
type Project struct {
	manage.Project
	// Root is the folder that holds the clients' files, and dir is the composition's. Both are absolute.
	Root, dir string
}

// NewProject finds the folder that clients open. That is the composition's, unless the command runs in a repository or a
// client's project above it.
func NewProject(p manage.Project) (Project, error) {
	here, err := os.Getwd()
	if err != nil {
		return Project{}, err
	}
	dir := filepath.Dir(hostfs.Absolute(here, p.File))
	if hostfs.Within(dir, here) && !holdsHome(here) && isProject(here) {
		return Project{p, here, dir}, nil
	}
	return Project{p, dir, dir}, nil
}

func isProject(dir string) bool {
	found := exists(filepath.Join(dir, ".git"))
	for _, c := range clientconfig.Clients() {
		found = found || exists(c.ProjectFile(dir))
	}
	return found
}

func (p Project) composition() string { return filepath.Join(p.dir, filepath.Base(p.File)) }

// holds reports whether path leads to somewhere in the project. A project that holds the user's home has no inside, since
// that would include the user's keys.
func (p Project) holds(path string) bool {
	return !holdsHome(p.Root) && hostfs.Within(hostfs.RealPath(path), hostfs.RealPath(p.Root))
}

// spell returns an absolute path as the composition would: from its own folder if the path is in the project.
func (p Project) spell(path string) string {
	relative, err := hostfs.Relative(p.dir, path)
	if err != nil || !hostfs.Within(path, p.Root) {
		return path
	}
	return relative
}

func holdsHome(dir string) bool {
	home, err := os.UserHomeDir()
	return err == nil && hostfs.Within(hostfs.RealPath(home), hostfs.RealPath(dir))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
