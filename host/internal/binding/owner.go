package binding

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/manifest"
)

// Owner names the package in the state folder, across versions and restarts. A package chooses its
// own id, so the name also holds what the operator chooses: the source, and the folder that the
// source is relative to. It holds no slash.
func (e *Env) Owner() string {
	folder := filepath.Dir(Locate(e.File.Path(), e.StateDir))
	where := manifest.Sum(fmt.Appendf(nil, "%q %q", filepath.ToSlash(folder), e.Package.Source))
	return e.Package.Manifest.ID + "@" + strings.TrimPrefix(string(where), "sha256:")[:32]
}

// Locate names a composition file within a state folder that several may share. The name is the same
// through any link to either folder, and after the two are moved together.
func Locate(file, stateDir string) string {
	file = filepath.Join(resolved(filepath.Dir(file)), filepath.Base(file))
	if rel, err := filepath.Rel(resolved(stateDir), file); err == nil {
		file = rel
	}
	return filepath.ToSlash(file)
}

func resolved(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}
