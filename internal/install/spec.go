package install

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// A Registry is a place that packages come from. Its value is the prefix of their sources.
type Registry string

const (
	NPM  Registry = "npm"
	PyPI Registry = "pypi"
)

// A Spec names a package in a registry, and says what to run from it.
type Spec struct {
	Registry Registry
	Name     string
	// Version is an exact version, a range, or one of npm's dist-tags. If it is empty, any release will do.
	Version string
	// Extras are the optional features of a Python package, which "NAME[a,b]" names.
	Extras []string
	// Bin is the program to run, as in "npx -p PACKAGE BIN" and "uvx --from PACKAGE BIN". It may be empty.
	Bin string
	// With lists more packages of the same registry, as "uvx --with" and a second "npx -p" take them.
	With []string
	// Python is the version of Python to install for, such as "3.12". If it is empty, Create chooses one.
	Python string
	// Earlier is the folder of an earlier version from npm, or "". What the user has added to its package.json is kept.
	Earlier string
	// patch is the patch release of that Python which the lock is for. It is 0 unless a package refuses that release.
	patch uint
}

// The patterns admit no path, address or option, which npm and uv would accept in the same place.
const (
	npmName   = `(?:@[\w~-][\w.~-]*/[\w.~-]*[\w~-]|[A-Za-z0-9][\w.~-]*)`
	pypiName  = `[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`
	pep440    = `[0-9][\w.!+-]*`
	specifier = `(?:===?|[~!<>]=|[<>]) *` + pep440 + `\*?`
)

var (
	npmSource = regexp.MustCompile(`^(` + npmName + `)(?:@([\w*^~<>=][\w .*^~<>=|+-]*))?$`)
	// The version follows as in a requirement, or after an "@", as uvx also has it.
	pypiSource = regexp.MustCompile(`^(` + pypiName + `) *(?:\[ *(` + pypiName + `(?: *, *` + pypiName + `)*) *\])? *` +
		`(?:@latest|(?:@|== *)(` + pep440 + `)|(` + specifier + `(?: *, *` + specifier + `)*))?$`)
	archiveName = regexp.MustCompile(`(?i)\.(tgz|tar|tar\.gz|whl)$`)
	binName     = regexp.MustCompile(`^\w[\w.+@-]*$`)
	pythonMinor = regexp.MustCompile(`^3\.[0-9]{1,2}$`)
)

// IsSource reports whether source starts with "npm:" or "pypi:".
func IsSource(source string) bool {
	registry, _, ok := strings.Cut(source, ":")
	return ok && managers[Registry(registry)] != nil
}

// Parse reads "npm:NAME[@VERSION]" or "pypi:NAME[[EXTRA,...]][==VERSION]". A range may stand for the version, and a
// package from PyPI may have "@VERSION" or "@latest" too.
func Parse(source string) (Spec, error) {
	registry, rest, _ := strings.Cut(source, ":")
	spec := Spec{Registry: Registry(registry)}
	switch npm, pypi := npmSource.FindStringSubmatch(rest), pypiSource.FindStringSubmatch(rest); {
	case spec.Registry == NPM && npm != nil:
		spec.Name, spec.Version = npm[1], npm[2]
	case spec.Registry == PyPI && pypi != nil:
		spec.Name, spec.Version = canonicalName(pypi[1]), cmp.Or(pypi[3], strings.ReplaceAll(pypi[4], " ", ""))
		if pypi[2] != "" {
			spec.Extras = strings.Split(strings.ReplaceAll(pypi[2], " ", ""), ",")
		}
	}
	if spec.Name == "" || archiveName.MatchString(rest) {
		return Spec{}, problem(fmt.Sprintf("%q does not name a package in a registry", source),
			"Write npm:NAME[@VERSION] or pypi:NAME[==VERSION]. A git repository, an address or a file cannot be installed.")
	}
	return spec, nil
}

// String returns the package and its version in the form that [Parse] reads.
func (s Spec) String() string { return string(s.Registry) + ":" + s.requirement() }

// requirement returns the package and its version as npm or uv reads them.
func (s Spec) requirement() string {
	name := s.Name
	if len(s.Extras) > 0 {
		name += "[" + strings.Join(s.Extras, ",") + "]"
	}
	switch {
	case s.Version == "":
		return name
	case s.Registry == NPM:
		return name + "@" + s.Version
	case strings.ContainsAny(s.Version[:1], "=~!<>"):
		return name + s.Version
	}
	return name + "==" + s.Version
}

// others returns the packages that With lists.
func (s Spec) others() ([]Spec, error) {
	var others []Spec
	for _, with := range s.With {
		other, err := Parse(string(s.Registry) + ":" + with)
		if err != nil {
			return nil, err
		}
		others = append(others, other)
	}
	return others, nil
}

// check refuses a Spec with a field that npm or uv could take for something other than a name or a version.
func (s Spec) check() error {
	if _, err := Parse(s.String()); err != nil {
		return err
	}
	switch {
	case s.Bin != "" && !binName.MatchString(s.Bin):
		return problem(fmt.Sprintf("%q is not the name of a program", s.Bin), "Name one of the package's own programs, without a path.")
	case s.Python != "" && !pythonMinor.MatchString(s.Python):
		return problem(fmt.Sprintf("%q is not a minor version of Python", s.Python), "Write it like 3.12.")
	}
	_, err := s.others()
	return err
}

var nameSeparators = regexp.MustCompile(`[-_.]+`)

// canonicalName returns the one spelling of a Python package's name, which PEP 503 defines.
func canonicalName(name string) string {
	return strings.ToLower(nameSeparators.ReplaceAllString(name, "-"))
}
