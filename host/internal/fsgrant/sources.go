package fsgrant

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// buildInputs returns the paths outside dir that the Go package in dir is built from: its module's go.mod,
// go.sum and vendor, the folders in the module's replace directives, and the module's folders that the package
// imports. The rest of the module is left out, since that is often the very project that the user wants edited.
func buildInputs(dir string) (paths []string) {
	if m, err := manifest.Parse(manifest.FileName, readRegular(filepath.Join(dir, manifest.FileName))); err == nil {
		dir = filepath.Join(dir, m.Runtime.Entry)
		if m.Runtime.Kind != manifest.RuntimeGo {
			return nil
		}
	}
	dir = hostfs.RealPath(dir)
	for top := dir; ; top = filepath.Dir(top) {
		// A go.mod is protected in every folder from the Go package up to its module's top, whether or not one
		// exists, since a new go.mod there would change what the package is built from.
		paths = append(paths, filepath.Join(top, "go.mod"))
		if data := readRegular(filepath.Join(top, "go.mod")); data != nil {
			paths = append(paths, filepath.Join(top, "go.sum"), filepath.Join(top, "vendor"))
			return slices.Concat(paths, replacements(top, data), imported(top, modfile.ModulePath(data), dir))
		}
		if top == filepath.Dir(top) {
			return paths
		}
	}
}

func replacements(top string, goMod []byte) (dirs []string) {
	mod, err := modfile.Parse("go.mod", goMod, nil)
	if err != nil {
		// A go.mod that does not parse could need anything, so the whole module is protected.
		return []string{top}
	}
	for _, r := range mod.Replace {
		if r.New.Version == "" {
			dirs = append(dirs, hostfs.Absolute(top, r.New.Path))
		}
	}
	return dirs
}

// imported returns dir, every folder of its module that dir imports directly or indirectly on any platform, and
// the Go files in those folders that are links.
func imported(top, module, dir string) []string {
	dirs, links := []string{dir}, []string(nil)
	for i := 0; i < len(dirs); i++ {
		entries, _ := os.ReadDir(dirs[i])
		for _, entry := range entries {
			path := filepath.Join(dirs[i], entry.Name())
			if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				continue
			}
			if entry.Type()&fs.ModeSymlink != 0 {
				links = append(links, path)
			}
			// Errors are ignored, since the parser still returns the imports that come before a mistake.
			file, _ := parser.ParseFile(token.NewFileSet(), path, readRegular(path), parser.ImportsOnly)
			for _, spec := range file.Imports {
				name, _ := strconv.Unquote(spec.Path.Value)
				if rest, ok := strings.CutPrefix(name+"/", module+"/"); ok && !slices.Contains(dirs, filepath.Join(top, rest)) {
					dirs = append(dirs, filepath.Join(top, rest))
				}
			}
		}
	}
	return append(dirs, links...)
}
