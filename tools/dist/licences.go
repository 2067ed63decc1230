package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

const licenceFolder = "third-party-licenses"

// licenceIndex begins the list of linked modules. It says where their source is, because the MPL, which covers
// some of them, requires that.
const licenceIndex = `frockhost links Go's standard library and the modules below. The licence and
the notices of each are in the folder of its name.

To get a module's source code, run: go mod download -json MODULE@VERSION
Go's own is at https://go.dev/dl.

`

// A module is a Go module that the binary links.
type module struct {
	version  string
	files    fs.FS
	packages []string // packages holds the module's folders whose code is linked.
}

// licences returns the licence and notice files of every module that is linked into the binary for the platform p,
// and an index of them.
func (p platform) licences() ([]file, error) {
	modules, err := p.linked()
	if err != nil {
		return nil, err
	}
	var all []file
	index := []byte(licenceIndex)
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		files, err := modules[name].licences()
		if err != nil {
			return nil, fmt.Errorf("the licence of %s: %w", name, err)
		}
		all = append(all, inFolder(name, files)...)
		index = fmt.Appendf(index, "%s@%s\n", name, modules[name].version)
	}
	wordNet, err := readAll(os.DirFS("host/internal/search"), "LICENSE.wordnet")
	if err != nil {
		return nil, err
	}
	all = append(all, inFolder("wordnet", wordNet)...)
	index = append(index, "\nThe search for tools holds a thesaurus that is derived from WordNet 3.0.\n"...)
	return inFolder(licenceFolder, append(all, file{name: "README.txt", data: index})), nil
}

// linked returns the binary's dependencies by path, with the standard library as "go".
func (p platform) linked() (map[string]*module, error) {
	out, err := p.goCommand("env", "-json", "GOROOT", "GOVERSION")
	if err != nil {
		return nil, err
	}
	var env struct{ GOROOT, GOVERSION string }
	if err := json.Unmarshal(out, &env); err != nil {
		return nil, err
	}
	modules := map[string]*module{"go": {strings.TrimPrefix(env.GOVERSION, "go"), os.DirFS(env.GOROOT), []string{"."}}}

	out, err = p.goCommand("list", "-deps", "-json=ImportPath,Module", command)
	if err != nil {
		return nil, err
	}
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var pkg struct {
			ImportPath string
			Module     struct{ Path, Version, Dir string }
		}
		if err := dec.Decode(&pkg); err != nil {
			return nil, err
		}
		m := pkg.Module
		if m.Version == "" { // The standard library and frockhost itself have no module version.
			continue
		}
		if modules[m.Path] == nil {
			modules[m.Path] = &module{version: m.Version, files: os.DirFS(m.Dir)}
		}
		modules[m.Path].packages = append(modules[m.Path].packages, path.Clean("."+strings.TrimPrefix(pkg.ImportPath, m.Path)))
	}
	return modules, nil
}

var (
	licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|unlicense)`)
	noticeName  = regexp.MustCompile(`(?i)^(notice|patents|copyright)`)
)

// licences reads the licence and notice files in each linked folder and above it, since code that a module has
// copied from elsewhere brings its own licence.
func (m *module) licences() ([]file, error) {
	folders := map[string]bool{}
	for _, dir := range m.packages {
		for ; !folders[dir]; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	var (
		names    []string
		licensed bool
	)
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		entries, err := fs.ReadDir(m.files, dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			if path.Ext(name) != ".go" && (licenceName.MatchString(name) || noticeName.MatchString(name)) {
				names = append(names, path.Join(dir, name))
				licensed = licensed || licenceName.MatchString(name)
			}
		}
	}
	if !licensed {
		return nil, fmt.Errorf("%v holds no LICENSE or COPYING file, and a release must include one", m.files)
	}
	return readAll(m.files, names...)
}
