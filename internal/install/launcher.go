package install

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// launcherName cannot be imported, so it hides no module although its folder is on the module path.
const launcherName = "frock.start.py"

// launcher is the text of the script that starts a Python server. It takes the program's name and the code to run.
// The variables are for the server's child processes.
const launcher = `# frockhost wrote this file. It starts the server with only the packages that are installed beside it.
import os
import site
import sys

packages = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site-packages")
site.addsitedir(packages)
site.setquit()
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), packages]))
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"

if __name__ == "__main__":
    sys.argv[0] = %q
    %s
`

var (
	entryPoint = regexp.MustCompile(`^([\pL\pN_.]+):(([\pL\pN_]+)[\pL\pN_.]*)$`)
	summary    = regexp.MustCompile(`(?m)^Summary: (.*\S)`)
)

// pythonServer finds the program of the package that is installed in dir, and writes the script that starts it.
func pythonServer(dir string, spec Spec) (Server, error) {
	all := distributions(filepath.Join(dir, sitePackages))
	i := slices.IndexFunc(all, func(d distribution) bool { return d.name() == canonicalName(spec.Name) })
	if i < 0 {
		return Server{}, noProgram(spec, spec.Name, nil)
	}
	own := all[i].programs()
	name := chooseProgram(spec, slices.Sorted(maps.Keys(own)))
	target := own[name]
	if spec.Bin != "" {
		for _, d := range all {
			target = cmp.Or(target, d.programs()[name])
		}
	}
	if target == "" {
		return Server{}, noProgram(spec, name, slices.Sorted(maps.Keys(own)))
	}
	server := Server{Spec: spec, SemVer: semVerOf(spec.Version)}
	if m := summary.FindStringSubmatch(all[i].read("METADATA")); m != nil {
		server.Description = m[1]
	}
	code := startCode(all[i].site, target)
	if code == "" && !strings.HasPrefix(target, "bin/") {
		return Server{}, problem(fmt.Sprintf("the program %s of %s has a malformed entry point, %q", name, spec.requirement(), target), "Tell its author.")
	} else if code == "" {
		server.Command = []string{sitePackages + "/" + target}
		return server, nil
	}
	// These flags hide the machine's own packages from Python, and keep it from writing in the pinned copy.
	server.Command = []string{"python" + spec.Python, "-S", "-B", launcherName}
	return server, writeFile(dir, launcherName, fmt.Sprintf(launcher, name, code))
}

// programs maps each of the distribution's programs to its entry point, or to its path if the wheel holds it as a file.
func (d distribution) programs() map[string]string {
	programs := d.scripts()
	for _, row := range d.files() {
		if name, ok := strings.CutPrefix(row[0], "bin/"); ok && binName.MatchString(name) {
			programs[name] = row[0]
		}
	}
	return programs
}

// chooseProgram returns the program that spec names, the one that has the package's name, or the package's only one.
func chooseProgram(spec Spec, names []string) string {
	i := slices.IndexFunc(names, func(name string) bool { return canonicalName(name) == canonicalName(spec.Name) })
	switch {
	case spec.Bin != "":
		return spec.Bin
	case i >= 0:
		return names[i]
	case len(names) == 1:
		return names[0]
	}
	return spec.Name
}

// startCode returns the Python that runs an entry point or a script in the folder site. It returns "" for any other
// target, such as a native program.
func startCode(site, target string) string {
	if m := entryPoint.FindStringSubmatch(target); m != nil {
		return fmt.Sprintf("from %s import %s\n\n    sys.exit(%s())", m[1], m[3], m[2])
	}
	if script, _ := readText(site, target); strings.HasPrefix(target, "bin/") && pythonShebang.MatchString(script) {
		return fmt.Sprintf("import runpy\n\n    runpy.run_path(os.path.join(packages, %q), run_name=\"__main__\")", target)
	}
	return ""
}

var pythonVersion = regexp.MustCompile(`^(?:\d+!)?(\d+)(?:\.(\d+))?(?:\.(\d+))?((?:\.\d+)*)((?:a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?`)

// semVerOf returns the semantic version that is nearest to a normalised version of PEP 440.
func semVerOf(version string) string {
	m := pythonVersion.FindStringSubmatch(version)
	if m == nil {
		return "0.0.0"
	}
	var release [3]int
	for i := range release {
		release[i], _ = strconv.Atoi(m[i+1]) // A missing number is 0.
	}
	semver := fmt.Sprintf("%d.%d.%d", release[0], release[1], release[2])
	if early := strings.TrimPrefix(m[5]+m[7], "."); early != "" {
		semver += "-" + early
	}
	if late := strings.TrimPrefix(m[4]+m[6], "."); late != "" {
		semver += "+" + late
	}
	return semver
}
