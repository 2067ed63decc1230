package manage

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/evanw/esbuild/pkg/api"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// nodeFiles returns what Node.js needs in order to run the script at a real path.
//
// A package that npm has installed is taken whole, with the packages that it depends on. Any other folder is
// somebody's working copy, which may hold their tokens beside the code, and the set may be committed. So of such a
// folder, the set has only what the script imports and what the script's own package publishes.
func nodeFiles(script string) *fileSet {
	n := &nodeSearch{fileSet: newFileSet(), seen: map[string]bool{}}
	if dir, owner := ownerOf(script); isInstalled(dir) {
		n.addInstalled(dir)
	} else {
		n.addPublished(dir, owner.Files)
		n.addImports(script)
	}
	n.addFile(script)
	return n.fileSet
}

type nodeSearch struct {
	mu sync.Mutex // esbuild calls its plugins concurrently.
	*fileSet
	seen map[string]bool // seen holds the installed packages that have been added.
}

// addPublished adds what the field "files" of the package in dir names, less what it excludes with "!".
func (n *nodeSearch) addPublished(dir string, patterns []string) {
	for _, pattern := range patterns {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
		if excludes && !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		matches, _ := doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithNoFollow(), doublestar.WithNoHidden()) // A bad pattern names nothing.
		for _, name := range matches {
			if path := filepath.Join(dir, name); excludes {
				maps.DeleteFunc(n.files, func(file string, _ bool) bool { return hostfs.Within(file, path) })
			} else {
				n.addTree(path)
			}
		}
	}
}

// importedPackage matches the name of the package that an import names.
var importedPackage = regexp.MustCompile(`^(@[^/]+/[^/]+|[^./#][^/]*)`)

// addImports follows a script's imports with a bundler, whose output is thrown away. Its errors are too, since
// Node.js may run what it refuses, and the server's trial shows whether anything is missing.
func (n *nodeSearch) addImports(script string) {
	follow := func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: importedPackage.String()}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			if args.Kind == api.ResolveEntryPoint {
				return api.OnResolveResult{}, nil
			}
			return api.OnResolveResult{External: n.addDependency(args.ResolveDir, importedPackage.FindString(args.Path))}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: "file"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.addSource(args.Path)
			return api.OnLoadResult{}, nil
		})
	}
	api.Build(api.BuildOptions{
		EntryPoints: []string{script}, Bundle: true, Platform: api.PlatformNode, Format: api.FormatESModule,
		Plugins: []api.Plugin{{Name: "follow", Setup: follow}}, LogLevel: api.LogLevelSilent,
	})
}

// addSource adds a file with the nearest package.json, which says what kind of module it is.
func (n *nodeSearch) addSource(path string) {
	n.addFile(path)
	for _, dir := range foldersAbove(path) {
		if file := filepath.Join(dir, "package.json"); exists(file) {
			n.addFile(file)
			return
		}
	}
}

// addDependency looks for a package as Node.js does from the folder from. It adds the way there, and the package itself
// if npm has installed it, which it reports.
func (n *nodeSearch) addDependency(from, name string) (installed bool) {
	for _, dir := range append([]string{from}, foldersAbove(from)...) {
		path := filepath.Join(dir, "node_modules", filepath.FromSlash(name))
		if !filepath.IsLocal(name) || !exists(path) {
			continue
		}
		target := hostfs.RealPath(path)
		n.reach(dir)
		n.reach(target)
		if target != path {
			n.links[path] = target
		}
		if isInstalled(target) {
			n.addInstalled(target)
		}
		return isInstalled(target)
	}
	return false
}

func (n *nodeSearch) addInstalled(dir string) {
	if n.seen[dir] {
		return
	}
	n.seen[dir] = true
	n.addTree(dir)
	p := readPackage(dir)
	for _, needed := range []map[string]string{p.Dependencies, p.OptionalDependencies, p.PeerDependencies} {
		for name := range needed {
			n.addDependency(dir, name)
		}
	}
}

type npmPackage struct {
	Name                                                 string
	Files                                                []string
	Dependencies, OptionalDependencies, PeerDependencies map[string]string
}

// readPackage returns what can be read of the package.json in dir.
func readPackage(dir string) (p npmPackage) {
	data, _ := hostfs.ReadSmall(filepath.Join(dir, "package.json"), 4<<20)
	_ = json.Unmarshal(charset.Decode(data), &p)
	return p
}

// ownerOf returns the npm package that a file belongs to, and its folder, which is "" if there is none. A package.json
// with no name only says what kind of modules a folder holds.
func ownerOf(file string) (string, npmPackage) {
	for _, dir := range foldersAbove(file) {
		if p := readPackage(dir); p.Name != "" {
			return dir, p
		}
	}
	return "", npmPackage{}
}

// isInstalled reports whether a real path lies among the packages that npm has installed.
func isInstalled(path string) bool {
	return slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "node_modules")
}

// foldersAbove returns the folders that hold an absolute path, the nearest first.
func foldersAbove(path string) (dirs []string) {
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		dirs = append(dirs, path)
	}
	return dirs
}
