package fsgrant

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// MakeMissing makes the granted folder at path if it lies in the composition's folder and does not exist, as after a
// fresh clone, since git keeps no empty folders.
//
// A composition may come from a pull request. So MakeMissing makes nothing that a package with a grant for the whole
// project could not make, and follows no link.
func MakeMissing(file *composition.File, path, stateDir string, private ...string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	top := hostfs.RealPath(file.Dir())
	name, inside := hostfs.Below(file.Dir(), path)
	switch {
	case !inside:
		return errors.New("it is outside the project")
	case hostfs.RealPath(path) != filepath.Join(top, name):
		return errors.New("a link is on the way to it")
	case hostfs.IsFileName(name):
		// A grant may name a single file, and a folder of that name would stand in the way of whoever makes the file.
		return errors.New("it has the name of a file")
	}
	rules := protect.NewRules(protect.Grant{Root: top, Write: true, Protected: Protected(file, stateDir, private...)}, new(protect.Aliases))
	for step := name; step != "."; step = filepath.Dir(step) {
		if err := errors.Join(rules.MayRead(filepath.ToSlash(step), nil), rules.MayWrite(filepath.ToSlash(step))); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.MkdirAll(name, 0o777)
}
