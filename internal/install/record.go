package install

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
)

const (
	recordName    = "frock.install.json"
	recordVersion = 1
	// maxFile bounds each file that this package reads whole, such as a dependency lock.
	maxFile = 32 << 20
)

// A record is the committed file that says what a folder was made for. It has no version of the package, so that the
// dependency lock is the only place for one.
type record struct {
	Version int      `json:"version"`
	Package string   `json:"package"`
	Bin     string   `json:"bin,omitempty"`
	With    []string `json:"with,omitempty"`
	Python  string   `json:"python,omitempty"`
	Patch   uint     `json:"pythonPatch,omitempty"`
}

func writeRecord(dir string, spec Spec) error {
	spec.Version = ""
	return writeJSON(dir, recordName, record{recordVersion, spec.String(), spec.Bin, spec.With, spec.Python, spec.patch})
}

func readRecord(dir string) (Spec, error) {
	var r record
	if err := readJSON(dir, recordName, &r); err != nil {
		return Spec{}, err
	}
	if r.Version > recordVersion {
		return Spec{}, problem(fmt.Sprintf("%s has version %d, and this frockhost reads only up to %d", recordName, r.Version, recordVersion),
			"Upgrade frockhost.")
	}
	spec, err := Parse(r.Package)
	if err != nil {
		return Spec{}, problem(fmt.Sprintf("%s: %q does not name a package in a registry", recordName, r.Package), restoreLock)
	}
	spec.Bin, spec.With, spec.Python, spec.patch = r.Bin, r.With, r.Python, r.Patch
	return spec, spec.check()
}

// readText reads a file in whichever encoding an editor has saved it. It follows no link out of dir, since an error may
// quote the file, and a pull request could lead the link to a credential.
func readText(dir, name string) (string, error) {
	path := hostfs.RealPath(filepath.Join(dir, filepath.FromSlash(name)))
	if !hostfs.Within(path, hostfs.RealPath(dir)) {
		return "", problem(name+" is a link that leads out of the package's folder", "Replace the link with a copy.")
	}
	data, err := hostfs.ReadSmall(path, maxFile)
	return string(charset.Decode(data)), err
}

func readJSON[T any](dir, name string, value *T) error {
	content, err := readText(dir, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(content), value); err != nil {
		return problem(fmt.Sprintf("%s cannot be read: %v", name, err), "If it has a merge conflict, resolve it.")
	}
	return nil
}

func writeJSON[T any](dir, name string, value T) error {
	var content strings.Builder
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return writeFile(dir, name, content.String())
}
