//go:build !linux

package workspace

import "os"

// direntsOf lists a folder. On this system it marks no entry as regular, so a searchFilter rules out no file
// and the package reads them all.
func direntsOf(dir *os.File) ([]dirent, error) {
	names, err := dir.Readdirnames(0)
	all := make([]dirent, len(names))
	for i, name := range names {
		all[i].name = name
	}
	return all, err
}

func (*searchFilter) readSmall(string) (text []byte, ok bool) { return nil, false }
