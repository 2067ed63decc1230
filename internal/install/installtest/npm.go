package installtest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
)

// A Package is one version of an npm package that a test makes up.
type Package struct {
	Name, Version string
	// Fields are the other members of its package.json, such as "bin", "dependencies" and "scripts".
	Fields map[string]any
	// Files maps a path to its content.
	Files map[string]string
	// Tag is the dist-tag that moves to this version. It is "latest" by default.
	Tag string
}

// NodeServer returns a package whose one program is an MCP server with the given tools. Each tool answers
// "TOOL of NAME VERSION". The caller may add to the package's Fields and Files.
func NodeServer(name, version string, tools ...string) Package {
	return Package{
		Name: name, Version: version,
		Fields: map[string]any{"description": "A server for tests.", "bin": map[string]string{path.Base(name): "index.js"}},
		Files:  map[string]string{"index.js": fmt.Sprintf(nodeServer, name, version, strings.Join(tools, " "))},
	}
}

const nodeServer = `#!/usr/bin/env node
const name = %q, version = %q, tools = %q.split(" ").filter(Boolean)
const methods = {
  "initialize": () => ({protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name, version}}),
  "tools/list": () => ({tools: tools.map(name => ({name, description: "Names the server.", inputSchema: {type: "object"}}))}),
  "tools/call": params => ({content: [{type: "text", text: params.name + " of " + name + " " + version}]}),
}
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line)
  const answer = methods[method] ? {result: methods[method](params)} : {error: {code: -32601, message: "no such method"}}
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...answer}))
})
`

// A release is one version of a package in the npm registry.
type release struct {
	name, version, tag string
	files              fs.FS
	tarball            func() ([]byte, error)
}

func newRelease(files fs.FS, tag string) (*release, error) {
	var id struct{ Name, Version string }
	data, err := fs.ReadFile(files, "package.json")
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &id)
	return &release{id.Name, id.Version, tag, files, sync.OnceValues(func() ([]byte, error) { return pack(files) })}, err
}

// Publish adds packages to the npm registry. A version that is published again replaces the earlier one.
func (r *Registry) Publish(packages ...Package) {
	r.t.Helper()
	for _, p := range packages {
		fields := map[string]any{"name": p.Name, "version": p.Version}
		maps.Copy(fields, p.Fields)
		description, err := json.Marshal(fields)
		if err != nil {
			r.t.Fatal(err)
		}
		files := fstest.MapFS{"package.json": {Data: description}}
		for name, content := range p.Files {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		published, err := newRelease(files, cmp.Or(p.Tag, "latest"))
		if err != nil {
			r.t.Fatal(err)
		}
		r.add(published)
	}
}

func (r *Registry) add(releases ...*release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, added := range releases {
		r.releases[added.name] = append(r.releases[added.name], added)
	}
}

// installed holds the releases of each folder that a test has published, so that each is packed once in a process.
var installed sync.Map

// PublishInstalled adds every package that npm has installed in dir/node_modules, such as the real servers in
// $FROCKHOST_TEST_MCP_SERVERS. A package is packed when it is first asked for.
func (r *Registry) PublishInstalled(dir string) {
	r.t.Helper()
	list, _ := installed.LoadOrStore(dir, sync.OnceValues(func() ([]*release, error) { return releasesIn(dir) }))
	releases, err := list.(func() ([]*release, error))()
	if err != nil || len(releases) == 0 {
		r.t.Fatalf("found %d packages in %s: %v", len(releases), dir, err)
	}
	r.add(releases...)
}

// releasesIn returns the packages below dir. Those at the top come last, so that they are the latest.
func releasesIn(dir string) ([]*release, error) {
	var nested, top []*release
	for _, pattern := range []string{"node_modules/*/package.json", "node_modules/@*/*/package.json"} {
		paths, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, description := range paths {
			folder := filepath.Join(dir, path.Dir(description))
			found, err := newRelease(os.DirFS(folder), "latest")
			below, errBelow := releasesIn(folder)
			if err := errors.Join(err, errBelow); err != nil {
				return nil, err
			}
			nested, top = append(nested, below...), append(top, found)
		}
	}
	return append(nested, top...), nil
}

// pack returns a package's tarball. It leaves out type declarations and source maps, which Node.js does not read and
// which are most of the files, and the packages that npm has installed inside a real one.
func pack(files fs.FS) ([]byte, error) {
	var tarball bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&tarball, gzip.NoCompression) // The level is valid.
	w := tar.NewWriter(zipped)
	_, madeUp := files.(fstest.MapFS)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "node_modules" && !madeUp:
			return fs.SkipDir
		case err != nil || !entry.Type().IsRegular() || slices.Contains([]string{".map", ".ts", ".cts", ".mts"}, path.Ext(name)):
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		if err := w.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = w.Write(content)
		return err
	})
	err = errors.Join(err, w.Close(), zipped.Close())
	return tarball.Bytes(), err
}

func (r *Registry) serveNPM(w http.ResponseWriter, req *http.Request) {
	name, file, isTarball := strings.Cut(req.PathValue("path"), "/-/")
	r.mu.Lock()
	releases := slices.Clone(r.releases[name])
	r.mu.Unlock()
	var body []byte
	var err error
	for _, release := range releases {
		if file == release.fileName() {
			body, err = release.tarball()
		}
	}
	if !isTarball && len(releases) > 0 {
		w.Header().Set("Content-Type", "application/json")
		body, err = r.packument(releases)
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case body == nil:
		http.Error(w, `{"error": "Not found"}`, http.StatusNotFound)
	default:
		w.Write(body)
	}
}

func (r *release) fileName() string { return path.Base(r.name) + "-" + r.version + ".tgz" }

// packument returns the document that lists a package's versions.
func (r *Registry) packument(releases []*release) ([]byte, error) {
	versions, tags := map[string]map[string]any{}, map[string]string{}
	for _, release := range releases {
		tarball, err := release.tarball()
		if err != nil {
			return nil, err
		}
		var fields map[string]any
		description, _ := fs.ReadFile(release.files, "package.json") // It was read when it was published.
		if err := json.Unmarshal(description, &fields); err != nil {
			return nil, err
		}
		sum := sha512.Sum512(tarball)
		fields["dist"] = map[string]string{
			"tarball":   r.URL() + "/npm/" + release.name + "/-/" + release.fileName(),
			"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
		_, err = fs.Stat(release.files, "npm-shrinkwrap.json")
		fields["_hasShrinkwrap"] = err == nil
		versions[release.version], tags[release.tag] = fields, release.version
	}
	return json.Marshal(map[string]any{"name": releases[0].name, "dist-tags": tags, "versions": versions})
}
