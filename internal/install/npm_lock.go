package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	npmLockName = "package-lock.json"
	nodeModules = "node_modules"
	relockNPM   = "To write the file again, run in its folder: npm install --package-lock-only --ignore-scripts"
	// maxNPMPath bounds the search for a dependency, which takes time in the square of its path's length.
	maxNPMPath = 1024
)

// An npmLock is a package-lock.json. Packages is keyed by the path of a package's folder, which is "" for the root.
type npmLock struct {
	LockfileVersion int                  `json:"lockfileVersion"`
	Packages        map[string]*npmEntry `json:"packages"`
}

// An npmEntry is one package at one place in node_modules.
type npmEntry struct {
	Name      string `json:"name,omitempty"` // Name is set only if it is not the name of the folder.
	Version   string `json:"version,omitempty"`
	Resolved  string `json:"resolved,omitempty"`
	Integrity string `json:"integrity,omitempty"`

	Link             bool `json:"link,omitempty"`
	InBundle         bool `json:"inBundle,omitempty"`
	Dev              bool `json:"dev,omitempty"`
	Optional         bool `json:"optional,omitempty"`
	DevOptional      bool `json:"devOptional,omitempty"`
	Peer             bool `json:"peer,omitempty"`
	HasInstallScript bool `json:"hasInstallScript,omitempty"`

	Bin  map[string]string `json:"bin,omitempty"`
	OS   stringList        `json:"os,omitempty"`
	CPU  stringList        `json:"cpu,omitempty"`
	Libc stringList        `json:"libc,omitempty"`

	Dependencies         map[string]string `json:"dependencies,omitempty"`
	DevDependencies      map[string]string `json:"devDependencies,omitempty"`
	OptionalDependencies map[string]string `json:"optionalDependencies,omitempty"`
	PeerDependencies     map[string]string `json:"peerDependencies,omitempty"`
	BundleDependencies   stringList        `json:"bundleDependencies,omitempty"`
	PeerDependenciesMeta map[string]struct {
		Optional bool `json:"optional"`
	} `json:"peerDependenciesMeta,omitempty"`
}

// A stringList is a list of which npm also accepts a single member. Any other value counts as an empty list.
type stringList []string

func (l *stringList) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, (*[]string)(l)) != nil && json.Unmarshal(data, &one) == nil {
		*l = stringList{one}
	}
	return nil
}

// admits reports whether a list of systems or processors includes value. A "!" excludes the name after it.
func (l stringList) admits(value string) bool {
	onlyExcludes := !slices.ContainsFunc(l, func(name string) bool { return !strings.HasPrefix(name, "!") })
	return !slices.Contains(l, "!"+value) && (onlyExcludes || slices.Contains(l, value) || slices.Contains(l, "any"))
}

func readNPMLock(dir, name string) (*npmLock, error) {
	lock := new(npmLock)
	if err := readJSON(dir, name, lock); err != nil {
		return nil, err
	}
	maps.DeleteFunc(lock.Packages, func(_ string, e *npmEntry) bool { return e == nil })
	return lock, nil
}

func (*npmLock) folder() string { return nodeModules }

// paths returns the path of each package but the root, in order.
func (l *npmLock) paths() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.Packages)), func(path string) bool { return path == "" })
}

// splitPath returns the package in whose node_modules the folder path lies, and the folder's name there.
func splitPath(path string) (parent, name string) {
	i := strings.LastIndex("/"+path, "/"+nodeModules+"/")
	if i < 0 {
		return "", path
	}
	return strings.TrimSuffix(path[:i], "/"), path[i+len(nodeModules)+1:]
}

func joinPath(parent, name string) string {
	return strings.TrimPrefix(parent+"/"+nodeModules+"/"+name, "/")
}

// name returns the registry's name for the package at path.
func (l *npmLock) name(path string) string {
	_, folder := splitPath(path)
	return cmp.Or(l.Packages[path].Name, folder)
}

func (l *npmLock) version(name string) string {
	if e, ok := l.Packages[joinPath("", name)]; ok {
		return e.Version
	}
	return ""
}

// fingerprint ignores the lock's layout and addresses, which npm rewrites freely.
func (l *npmLock) fingerprint() string {
	paths, err := l.choose(thisPlatform)
	if err != nil {
		return ""
	}
	plan, _ := json.Marshal(l.plan(paths)) // The lock has only strings, lists and maps.
	return fingerprintOf([]string{string(plan)})
}

func (l *npmLock) portable(string) bool {
	return !slices.ContainsFunc(l.paths(), func(path string) bool {
		e := l.Packages[path]
		return len(e.OS)+len(e.CPU)+len(e.Libc) > 0
	})
}

func (l *npmLock) forDevelopment() bool {
	return !slices.ContainsFunc(l.paths(), func(path string) bool { return !l.Packages[path].Dev })
}

// agreesWithNPM compares the lock with the record that npm leaves when a user runs it by hand. known is false if the
// folder installed has no such record, or if only the user can install from this lock. Packages that npm can be told to
// leave out may be missing.
func (l *npmLock) agreesWithNPM(installed string) (agrees, known bool) {
	actual, err := readNPMLock(installed, ".package-lock.json")
	if err != nil || !hasPackages(installed) || l.check() != nil {
		return false, false
	}
	for _, path := range slices.Concat(l.paths(), actual.paths()) {
		switch want, got := l.Packages[path], actual.Packages[path]; {
		case want == nil:
			return false, true
		case got == nil && !want.Optional && !want.Dev && !want.DevOptional && !want.Peer && !want.InBundle:
			return false, true
		case got != nil && got.Version != want.Version:
			return false, true
		}
	}
	return true, true
}

var (
	npmPath      = regexp.MustCompile(`^node_modules/` + npmName + `(/node_modules/` + npmName + `)*$`)
	npmExact     = regexp.MustCompile(`^` + npmName + `@[0-9]+\.[0-9]+\.[0-9]+([-+][\w.+-]+)?$`)
	npmIntegrity = regexp.MustCompile(`^(sha(1|256|384|512)-[A-Za-z0-9+/]{27,}={0,2}( |$))+$`)
)

func (l *npmLock) check() error {
	switch {
	case l.LockfileVersion > 3:
		return problem(fmt.Sprintf("%s has version %d, and this frockhost reads only up to 3", npmLockName, l.LockfileVersion), "Upgrade frockhost.")
	case l.Packages[""] == nil:
		return problem(npmLockName+" was not written by npm 7 or later", relockNPM)
	}
	for _, path := range l.paths() {
		if fault := l.faultOf(path); fault != "" {
			return problem(fmt.Sprintf("%s cannot be installed safely: %.200q %s", npmLockName, path, fault),
				"Only a registry's packages with locked hashes are installed, since installing anything else can run its code.",
				"If you trust it, install it yourself with npm. A folder that is installed by hand can be wrapped and locked.")
		}
	}
	return nil
}

// faultOf says why the package at path must not be installed, or returns "".
func (l *npmLock) faultOf(path string) string {
	e := l.Packages[path]
	switch scheme, _, _ := strings.Cut(cmp.Or(e.Resolved, e.Version), ":"); {
	case len(path) > maxNPMPath:
		return "is nested too deeply"
	case e.Link || !npmPath.MatchString(path):
		return "is a link or a local folder"
	case strings.HasPrefix(scheme, "git"):
		return "is a git dependency"
	case scheme == "file":
		return "is a local file"
	case l.isBundled(path):
		return ""
	case !npmExact.MatchString(l.name(path)+"@"+e.Version) || archiveName.MatchString(e.Version):
		return "has no exact name and version"
	case e.Resolved != "" && !isRegistryURL(e.Resolved, l.name(path), e.Version):
		return "comes from a URL, and not from a registry"
	case !npmIntegrity.MatchString(e.Integrity):
		return "has no integrity hash"
	}
	return ""
}

// isRegistryURL reports whether url has a form that registries give their tarballs. The address is never used, so
// its host does not matter.
func isRegistryURL(url, name, version string) bool {
	url = strings.NewReplacer("%40", "@", "%2f", "/", "%2F", "/").Replace(url)
	return strings.HasPrefix(url, "http") &&
		(strings.Contains(url, "/"+name+"/-/") || strings.Contains(url, "/download/"+name+"/"+version+"/"))
}

// isBundled reports whether the package at path comes inside the tarball of a package above it.
func (l *npmLock) isBundled(path string) bool {
	parent, _ := splitPath(path)
	above := l.Packages[parent]
	return l.Packages[path].InBundle && parent != "" && above != nil && (len(above.BundleDependencies) > 0 || l.isBundled(parent))
}
