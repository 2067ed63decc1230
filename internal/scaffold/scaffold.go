// Package scaffold writes the first files of a project and of a package.
//
// It never overwrites. The only existing file that it changes is the
// composition, to list a new package. The paths that it returns are relative
// where those that it was given are.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"text/template"
)

//go:embed templates
var templates embed.FS

// render fills in a template. The delimiters leave {{ }} to GitHub workflows.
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

// toLF undoes git's conversion of embedded files, so that a frockhost built on
// Windows writes the same bytes as any other.
func toLF(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

// A fileSet is the content of files, by slash-separated path.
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

// createFile fails with [fs.ErrExist] if anything is at path.
func createFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// removeFiles undoes a step that failed, whose own error is the one to report.
func removeFiles(paths []string) {
	for _, path := range paths {
		_ = os.Remove(path)
	}
}

// relative returns the way from the folder from to the path to, with slashes
// and a leading dot: the form that go.mod and a composition take.
func relative(from, to string) (string, error) {
	rel, err := filepath.Rel(from, to)
	if err != nil {
		return "", fmt.Errorf("no relative path leads from %s to %s; keep both on one drive", from, to)
	}
	if rel != "." && filepath.IsLocal(rel) {
		rel = "./" + rel
	}
	return filepath.ToSlash(rel), nil
}

// realPath returns path, absolute and without links. Its end need not exist.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		resolved, err = realPath(parent)
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	return resolved, err
}
