package bundler

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

var (
	errDynamic = errors.New("a package has no dynamic import(); use an import statement")
	errPattern = errors.New("a module's name cannot be computed; import each module by name")
	errNode    = errors.New("a package has none of Node.js's modules; it reaches files and the network through its bindings")
)

// nodeModules are the built-in modules of Node.js that are often imported without the prefix "node:".
var nodeModules = strings.Fields(`assert buffer child_process crypto dns events fs http https module net os path
	process querystring readline stream tls tty url util vm worker_threads zlib`)

// resolve returns the file that the module importer means when it imports spec. It follows the rules of Node.js
// and TypeScript, but never looks above the package's folder.
func (f *folder) resolve(importer, spec string, required bool) (string, error) {
	dir, conditions := path.Dir(importer), []string{"import"}
	if required {
		conditions = []string{"require"}
	}
	if f.browser {
		conditions = append(conditions, "browser")
	}
	first, _, _ := strings.Cut(spec, "/")
	switch {
	case strings.HasPrefix(spec, "node:"):
		return "", errNode
	case first == "" || strings.ContainsAny(spec, `:\`):
		return "", errors.New("use a relative path with forward slashes, or the name of a package in node_modules")
	case first == "." || first == "..":
		if last := spec[strings.LastIndex(spec, "/")+1:]; last == "" || last == "." || last == ".." {
			return f.directory(path.Join(dir, spec))
		}
		return f.module(path.Join(dir, spec))
	case strings.HasPrefix(spec, "#"):
		return f.private(dir, spec, conditions)
	}
	return f.dependency(dir, spec, conditions)
}

// module resolves name as a file or, if there is none, as a folder.
func (f *folder) module(name string) (string, error) {
	found, err := f.firstFile(spellings(name))
	if !errors.Is(err, errMissing) {
		return found, err
	}
	return f.directory(name)
}

// directory finds the main module of the folder name.
func (f *folder) directory(name string) (string, error) {
	pkg, err := f.packageIn(name)
	if err != nil {
		return "", err
	}
	mains := []string{pkg.Main, pkg.Module}
	if f.browser {
		mains = slices.Insert(mains, 0, pkg.Browser)
	}
	var names []string
	for _, main := range mains {
		if main != "" {
			names = slices.Concat(names, spellings(path.Join(name, main)), spellings(path.Join(name, main, "index")))
		}
	}
	return f.firstFile(append(names, spellings(path.Join(name, "index"))...))
}

// spellings returns the files that name may mean, the likeliest first.
func spellings(name string) []string {
	if name == "." {
		return nil
	}
	names := []string{name, name + ".ts", name + ".js", name + ".json"}
	if slices.Contains(strings.Split(name, "/"), "node_modules") {
		// In a library, .js comes before .ts, because its TypeScript sources may need its own tsconfig.
		names[1], names[2] = names[2], names[1]
	}
	if ext := path.Ext(name); ext == ".js" || ext == ".mjs" || ext == ".cjs" {
		// TypeScript code imports x.ts by the name of its output, x.js.
		names = append(names, strings.TrimSuffix(name, "js")+"ts")
	}
	return names
}

func (f *folder) firstFile(names []string) (string, error) {
	for _, name := range names {
		if found, err := f.file(name); !errors.Is(err, errMissing) {
			return found, err
		}
	}
	return "", errMissing
}

// dependency finds spec in the nearest node_modules that has it.
func (f *folder) dependency(dir, spec string, conditions []string) (string, error) {
	parts, n := strings.Split(spec, "/"), 1
	if strings.HasPrefix(spec, "@") {
		n = min(2, len(parts))
	}
	name := path.Join(parts[:n]...)
	subpath := "." + strings.Join(append([]string{""}, parts[n:]...), "/")
	for ; ; dir = path.Dir(dir) {
		home := path.Join(dir, "node_modules", name)
		pkg, err := f.packageIn(home)
		if err != nil {
			return "", err
		}
		if pkg.Exports.present() {
			target, ok := pkg.Exports.exported(subpath, conditions)
			if !ok {
				return "", fmt.Errorf("%s/package.json does not export %q, or only for Node.js", home, subpath)
			}
			return f.file(path.Join(home, target))
		}
		if found, err := f.module(path.Join(home, subpath)); !errors.Is(err, errMissing) {
			return found, err
		}
		if dir == "." {
			break
		}
	}
	if slices.Contains(nodeModules, name) {
		return "", errNode
	}
	return "", errors.New("it is not in the package's own node_modules; install it there")
}

// private resolves an import such as "#name" through the "imports" field of the nearest package.json.
func (f *folder) private(dir, spec string, conditions []string) (string, error) {
	for {
		pkg, err := f.packageIn(dir)
		if err != nil {
			return "", err
		}
		target, ok := pkg.Imports.lookup(spec, conditions)
		switch {
		case ok && strings.HasPrefix(target, "./"):
			return f.module(path.Join(dir, target))
		case ok:
			return f.dependency(dir, target, conditions)
		case pkg.exists || dir == ".":
			return "", errors.New(`it is not among the "imports" of a package.json in the package's folder`)
		}
		dir = path.Dir(dir)
	}
}
