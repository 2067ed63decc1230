// Package scaffold writes the first files of a project and of a package, and drafts the manifest of an MCP
// server that is to be wrapped.
//
// The only existing files that the package changes are the composition, to list a package and its grants, and a
// server's manifest. It returns relative paths where it was given relative ones.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"text/template"
)

//go:embed templates
var templates embed.FS

// render fills in a template. Its delimiters are <% and %>, because GitHub workflows use {{ }} themselves.
func render(name string, data any) ([]byte, error) {
	name += ".tmpl"
	t, err := template.New(name).Delims("<%", "%>").ParseFS(templates, "templates/"+name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.Execute(&out, data)
	return toLF(out.Bytes()), err
}

// toLF undoes git's conversion of embedded files to CRLF, so that a frockhost built on Windows writes the same
// bytes as any other.
func toLF(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

// A fileSet holds the contents of files, keyed by slash-separated path.
type fileSet map[string][]byte

// create writes all of t under dir, or none of it.
func (t fileSet) create(dir string) (written []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := createFile(path, t[name]); err != nil {
			removeFiles(written)
			return nil, err
		}
		written = append(written, path)
	}
	return written, nil
}

// createFile fails with [os.ErrExist] if anything is at path.
func createFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	err = errors.Join(err, f.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// removeFiles deletes the files of a step that failed. It ignores errors, since the caller reports the step's
// own.
func removeFiles(paths []string) {
	for _, path := range paths {
		_ = os.Remove(path)
	}
}
