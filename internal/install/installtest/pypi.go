package installtest

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Wheel is one build of one version of a Python package that a test makes up.
type Wheel struct {
	Name, Version string // Name is in lower case, with hyphens.
	// Tag says where the wheel runs. It is "py3-none-any" by default.
	Tag string
	// Python is the range of Python versions that it accepts. It may be empty.
	Python string
	// Metadata are more lines of its METADATA, such as "Requires-Dist: other>=1".
	Metadata []string
	// Scripts maps the name of a program to its entry point, "module:function".
	Scripts map[string]string
	// Files maps a path to its content.
	Files map[string]string
}

// PythonServer returns a wheel whose one program is an MCP server with the given tools. Each tool answers
// "TOOL of NAME VERSION". The caller may add to the wheel's Scripts and Files.
func PythonServer(name, version string, tools ...string) Wheel {
	module := strings.ReplaceAll(name, "-", "_")
	return Wheel{
		Name: name, Version: version, Metadata: []string{"Summary: A server for tests."},
		Scripts: map[string]string{name: module + ":main"},
		Files:   map[string]string{module + "/__init__.py": fmt.Sprintf(pythonServer, name, version, strings.Join(tools, " "))},
	}
}

const pythonServer = `import json, sys

name, version, tools = %q, %q, %q.split()
methods = {
    "initialize": lambda _: {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": name, "version": version}},
    "tools/list": lambda _: {"tools": [{"name": tool, "description": "Names the server.", "inputSchema": {"type": "object"}} for tool in tools]},
    "tools/call": lambda params: {"content": [{"type": "text", "text": f"{params['name']} of {name} {version}"}]},
}

def main():
    for line in sys.stdin:
        request = json.loads(line)
        method = methods.get(request["method"])
        answer = {"result": method(request.get("params"))} if method else {"error": {"code": -32601, "message": "no such method"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
`

// A file is a wheel or a source distribution in the index.
type file struct {
	name, python string
	content      []byte
}

// Upload adds wheels to the PyPI index. A wheel that is uploaded again replaces the earlier one.
func (r *Registry) Upload(wheels ...Wheel) {
	r.t.Helper()
	for _, w := range wheels {
		tag := cmp.Or(w.Tag, "py3-none-any")
		base := strings.ReplaceAll(w.Name, "-", "_") + "-" + w.Version
		files := w.contents(base+".dist-info/", tag)
		var record strings.Builder
		for _, name := range slices.Sorted(maps.Keys(files)) {
			sum := sha256.Sum256([]byte(files[name]))
			fmt.Fprintf(&record, "%s,sha256=%s,%d\n", name, base64.RawURLEncoding.EncodeToString(sum[:]), len(files[name]))
		}
		files[base+".dist-info/RECORD"] = record.String() + base + ".dist-info/RECORD,,\n"
		r.upload(w.Name, file{base + "-" + tag + ".whl", w.Python, r.zip(files)})
	}
}

// contents returns the wheel's files, but for its RECORD. info is the folder of its metadata.
func (w Wheel) contents(info, tag string) map[string]string {
	metadata := append([]string{"Metadata-Version: 2.1", "Name: " + w.Name, "Version: " + w.Version}, w.Metadata...)
	if w.Python != "" {
		metadata = append(metadata, "Requires-Python: "+w.Python)
	}
	scripts := "[console_scripts]\n"
	for _, name := range slices.Sorted(maps.Keys(w.Scripts)) {
		scripts += name + " = " + w.Scripts[name] + "\n"
	}
	files := map[string]string{
		info + "METADATA":         strings.Join(metadata, "\n") + "\n",
		info + "WHEEL":            fmt.Sprintf("Wheel-Version: 1.0\nRoot-Is-Purelib: %t\nTag: %s\n", strings.HasSuffix(tag, "-any"), tag),
		info + "entry_points.txt": scripts,
	}
	maps.Copy(files, w.Files)
	return files
}

// UploadSource adds a source distribution with the given files, such as a setup.py, to the PyPI index.
func (r *Registry) UploadSource(name, version string, files map[string]string) {
	r.t.Helper()
	base := strings.ReplaceAll(name, "-", "_") + "-" + version
	inFolder := map[string]string{}
	for path, content := range files {
		inFolder[base+"/"+path] = content
	}
	r.upload(name, file{name: base + ".zip", content: r.zip(inFolder)})
}

func (r *Registry) upload(name string, added file) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[name] = append(slices.DeleteFunc(slices.Clone(r.files[name]), func(f file) bool { return f.name == added.name }), added)
}

func (r *Registry) zip(files map[string]string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f, err := w.Create(name)
		if err == nil {
			_, err = io.WriteString(f, files[name])
		}
		if err != nil {
			r.t.Fatal(errors.Join(err, w.Close()))
		}
	}
	if err := w.Close(); err != nil {
		r.t.Fatal(err)
	}
	return archive.Bytes()
}

// servePyPI serves the page of a package, which PEP 503 describes, and the files below it.
func (r *Registry) servePyPI(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	files := r.files[req.PathValue("name")]
	r.mu.Unlock()
	if i := slices.IndexFunc(files, func(f file) bool { return f.name == req.PathValue("file") }); i >= 0 {
		http.ServeContent(w, req, files[i].name, time.Time{}, bytes.NewReader(files[i].content))
		return
	}
	if len(files) == 0 || req.PathValue("file") != "" {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", "text/html")
	for _, f := range files {
		fmt.Fprintf(w, "<a href=\"%s#sha256=%x\" data-requires-python=\"%s\">%[1]s</a>\n", f.name, sha256.Sum256(f.content), html.EscapeString(f.python))
	}
}
