package workspace

import "github.com/frockhost/frockhost/composition"

// Planted returns a folder that some package may write, and that holds a link on the way to path.
// Commands and servers can make links, and must not choose by one what a grant leads to.
func Planted(file *composition.File, path string) (dir string, ok bool) {
	var links []string
	realPath(path, &links)
	for _, link := range links {
		for _, m := range file.Members() {
			for _, root := range m.Grants.Workspace {
				dir := RealPath(root.Path)
				if _, in := below(dir, link); in && root.Write {
					return dir, true
				}
			}
		}
	}
	return "", false
}
