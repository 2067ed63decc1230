package install

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

const npmRootName = "package.json"

// An npmRoot is the package.json of a server's folder.
type npmRoot struct {
	// forNPM holds the fields that decide what is installed. Each value in them has been checked, and npm sees no other.
	forNPM npmWants
	// all holds every field, as the user may have edited them.
	all map[string]json.RawMessage
	// named lists the dependencies that come from the Spec. The user has added any other.
	named []string
}

// npmWants are the fields of a package.json that say which packages it wants.
type npmWants struct {
	Private              bool              `json:"private"`
	Dependencies         map[string]string `json:"dependencies"`
	DevDependencies      map[string]string `json:"devDependencies,omitempty"`
	OptionalDependencies map[string]string `json:"optionalDependencies,omitempty"`
	PeerDependencies     map[string]string `json:"peerDependencies,omitempty"`
	Overrides            json.RawMessage   `json:"overrides,omitempty"`
}

// rootFor returns the package.json that asks for spec, with what the user has added to that of an earlier version.
func rootFor(spec Spec) (npmRoot, error) {
	var root npmRoot
	if spec.Earlier != "" {
		if err := root.read(spec.Earlier); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return root, err
		}
	}
	others, err := spec.others()
	wanted := map[string]string{}
	maps.Copy(wanted, root.forNPM.Dependencies)
	for _, s := range append(others, spec) {
		wanted[s.Name], root.named = cmp.Or(s.Version, "*"), append(root.named, s.Name)
	}
	root.forNPM.Private, root.forNPM.Dependencies = true, wanted
	return root, err
}

func (r *npmRoot) read(dir string) error {
	if err := cmp.Or(readJSON(dir, npmRootName, &r.all), readJSON(dir, npmRootName, &r.forNPM)); err != nil {
		return err
	}
	wants, err := json.Marshal(r.forNPM)
	if err != nil {
		return err
	}
	return checkVersions("", wants)
}

// checkVersions refuses a string at any depth of value that npm could take for a repository, an address or a file.
func checkVersions(name string, value json.RawMessage) error {
	var version string
	var nested map[string]json.RawMessage
	if json.Unmarshal(value, &version) == nil && !isFromRegistry(version) {
		return problem(fmt.Sprintf("%s wants %q from elsewhere than a registry", npmRootName, name), "Give it a version or a range, or take it out.")
	}
	_ = json.Unmarshal(value, &nested) // Only an object has more strings that npm reads.
	for _, name := range slices.Sorted(maps.Keys(nested)) {
		if err := checkVersions(name, nested[name]); err != nil {
			return err
		}
	}
	return nil
}

// isFromRegistry reports whether a dependency's value is a version, a range, a tag, an alias or a reference to another.
func isFromRegistry(version string) bool {
	if version == "" || strings.HasPrefix(version, "$") && isFromRegistry("npm:"+version[1:]) {
		return true
	}
	if !strings.HasPrefix(version, "npm:") {
		version = "npm:any@" + version
	}
	_, err := Parse(version)
	return err == nil
}

// save writes the package.json to commit in dir, which has the given dependencies.
func (r npmRoot) save(dir string, dependencies json.RawMessage) error {
	fields := map[string]json.RawMessage{"private": json.RawMessage("true")}
	maps.Copy(fields, r.all)
	fields["dependencies"] = dependencies
	return writeJSON(dir, npmRootName, fields)
}
