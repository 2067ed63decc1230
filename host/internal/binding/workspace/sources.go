package workspace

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

	"github.com/frockhost/frockhost/manifest"
)

// buildInputs returns what a Go package in dir is built from besides dir: its module's own files, the
// folders that the module replaces others with, and those of the module that it imports. The rest of
// the module is left out, since that is often the very project that the user wants edited.
func buildInputs(dir string) (paths []string) {
	if m, err := manifest.Parse(manifest.FileName, readRegular(filepath.Join(dir, manifest.FileName))); err == nil {
		if dir = filepath.Join(dir, m.Runtime.Entry); m.Runtime.Kind != manifest.RuntimeGo {
			return nil
		}
	}
	dir = realPath(dir, new([]string))
	for top := dir; ; top = filepath.Dir(top) {
		// A new go.mod on the way up would take the package over.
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
		return []string{top} // it does not build, and what it needs is not known
	}
	for _, r := range mod.Replace {
		if r.New.Version == "" {
			dirs = append(dirs, from(top, r.New.Path))
		}
	}
	return dirs
}

// imported returns dir, the folders of its module that it imports on any platform, directly or not,
// and the Go files in them that are links.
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
			// A file with mistakes still gives the imports before them.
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
