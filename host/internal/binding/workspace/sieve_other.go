//go:build !linux

package workspace

import "os"

// direntsOf calls no entry regular, so a sieve clears none and the package reads them all.
func direntsOf(dir *os.File) ([]dirent, error) {
	names, err := dir.Readdirnames(0)
	all := make([]dirent, len(names))
	for i, name := range names {
		all[i].name = name
	}
	return all, err
}

func (*sieve) readSmall(string) (text []byte, ok bool) { return nil, false }
