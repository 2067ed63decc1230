package workspace

import (
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// Writable returns the folders that any package may write, with their links resolved.
func Writable(file *composition.File) (dirs []string) {
	for _, m := range file.Members() {
		for _, root := range m.Grants.Workspace {
			if root.Write {
				dirs = append(dirs, RealPath(root.Path))
			}
		}
	}
	return dirs
}

// Planted returns a folder that some package may write, and that holds a link on the way to path.
// Commands and servers can make links, and must not choose by one what a grant leads to.
func Planted(file *composition.File, path string) (dir string, ok bool) {
	var links []string
	realPath(path, &links)
	for _, link := range links {
		for _, dir := range Writable(file) {
			if hostfs.Within(link, dir) {
				return dir, true
			}
		}
	}
	return "", false
}
