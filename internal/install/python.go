package install

import (
	"cmp"
	"context"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// An interpreter is an installed CPython.
type interpreter struct {
	path  string // path is the program itself, and never a version manager's shim.
	minor string // minor is its version, such as "3.12".
	// patch is the release that uv is to assume. With 0, what is installed suits every release of the minor version.
	patch uint
}

// asInstalled returns p with its own patch release, or as it is if the program does not tell that.
func (p interpreter) asInstalled(ctx context.Context) interpreter {
	if patch, err := strconv.ParseUint(ask(ctx, p.path, "import sys; print(sys.version_info[2])"), 10, 16); err == nil {
		p.patch = uint(patch)
	}
	return p
}

// compareMinors orders interpreters from old to new. Of two numbers, the longer is the larger.
func compareMinors(a, b interpreter) int {
	return cmp.Or(cmp.Compare(len(a.minor), len(b.minor)), cmp.Compare(a.minor, b.minor))
}

func anywhere(string) bool { return true }

// FindPython returns the program of a minor version of Python, such as "3.12". It looks on the PATH, and then among
// the versions that uv and pyenv have installed. It may run a candidate, but only one whose path is trusted.
func FindPython(ctx context.Context, minor string, trusted func(path string) bool) (string, error) {
	python, err := findPython(ctx, minor, trusted)
	return python.path, err
}

func findPython(ctx context.Context, minor string, trusted func(path string) bool) (interpreter, error) {
	for python := range pythons(ctx, cheapFirst(pythonCandidates()), trusted, func(m string) bool { return m == minor }) {
		return python, nil
	}
	return interpreter{}, cmp.Or(ctx.Err(), error(problem("it needs Python "+minor+", which is not installed",
		"Install it, such as with: uv python install "+minor)))
}

// Python3 returns the program that runs Python cells: the first python3 on the PATH that is 3.9 or later, or else
// another such Python there. It may run a candidate, but only one whose path is trusted.
func Python3(ctx context.Context, trusted func(path string) bool) (string, error) {
	candidates := pythonsIn(filepath.SplitList(os.Getenv("PATH")))
	preferred := slices.DeleteFunc(slices.Clone(candidates), func(path string) bool { return filepath.Base(path) != "python3" })
	recent := func(minor string) bool {
		return compareMinors(interpreter{minor: minor}, interpreter{minor: "3.9"}) >= 0
	}
	for python := range pythons(ctx, slices.Concat(preferred, candidates), trusted, recent) {
		return python.path, nil
	}
	return "", cmp.Or(ctx.Err(), error(problem("Python cells need python3, version 3.9 or later, and there is none on the PATH",
		"Install it, or add its folder to the PATH that frockhost starts with. One in a virtual environment does not count.",
		"To do without Python, take py out of the package's config.languages.")))
}

// EvidentPython returns the program that a name such as "python3.12" stands for, if it can be found without running
// anything. Otherwise it returns "".
func EvidentPython(name string) string {
	minor := minorInName(name)
	if minor == "" || filepath.Base(name) != name {
		return ""
	}
	for _, path := range pythonCandidates() {
		if evidentMinor(path) == minor {
			return hostfs.RealPath(path)
		}
	}
	return ""
}

// allPythons returns one interpreter of each minor version that uv can install for. The default one is first, and the
// others follow from new to old.
func allPythons(ctx context.Context) ([]interpreter, error) {
	var found []interpreter
	wanted := func(minor string) bool {
		return compareMinors(interpreter{minor: minor}, interpreter{minor: "3.8"}) >= 0 &&
			!slices.ContainsFunc(found, func(p interpreter) bool { return p.minor == minor })
	}
	candidates := pythonCandidates()
	ordered := cheapFirst(candidates)
	if i := slices.IndexFunc(candidates, func(path string) bool { return filepath.Base(path) == "python3" }); i >= 0 {
		ordered = slices.Insert(ordered, 0, candidates[i])
	}
	for python := range pythons(ctx, ordered, anywhere, wanted) {
		found = append(found, python)
	}
	if len(found) == 0 {
		return nil, cmp.Or(ctx.Err(), error(problem("it needs Python 3.8 or later, which is not installed", "Install it, such as with: uv python install")))
	}
	slices.SortFunc(found[1:], func(a, b interpreter) int { return compareMinors(b, a) })
	return found, nil
}

// pythons yields those of the candidates whose minor version is wanted.
func pythons(ctx context.Context, candidates []string, trusted, wanted func(string) bool) iter.Seq[interpreter] {
	return func(yield func(interpreter) bool) {
		for _, path := range candidates {
			named := minorInName(path)
			if named != "" && !wanted(named) || !trusted(path) {
				continue
			}
			python, ok := identify(ctx, path)
			if ok && wanted(python.minor) && trusted(python.path) && !yield(python) {
				return
			}
		}
	}
}

var pythonName = regexp.MustCompile(`^python(3|3\.[0-9]+)?(?:\.exe)?$`)

// minorInName returns the minor version that the name of a program gives, as "python3.12" does, or "".
func minorInName(path string) string {
	if m := pythonName.FindStringSubmatch(filepath.Base(path)); m != nil && pythonMinor.MatchString(m[1]) {
		return m[1]
	}
	return ""
}

// evidentMinor returns the minor version of the program at path if that is known without running it, or "".
func evidentMinor(path string) string {
	target := hostfs.RealPath(path)
	if strings.HasPrefix(head(target), "#!") {
		return ""
	}
	return minorInName(target)
}

// cheapFirst puts last the candidates that would have to be run. A shim takes a tenth of a second to start.
func cheapFirst(candidates []string) []string {
	var evident, others []string
	for _, path := range candidates {
		if evidentMinor(path) != "" {
			evident = append(evident, path)
		} else {
			others = append(others, path)
		}
	}
	return append(evident, others...)
}

// pythonCandidates returns the programs that may be Python. It leaves out virtual environments, which usually lie in a
// project, where a pull request can put any program under that name.
func pythonCandidates() []string {
	home, _ := os.UserHomeDir()
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, versions := range []string{
		cmp.Or(os.Getenv("UV_PYTHON_INSTALL_DIR"), filepath.Join(data, "uv", "python")),
		filepath.Join(cmp.Or(os.Getenv("PYENV_ROOT"), filepath.Join(home, ".pyenv")), "versions"),
	} {
		entries, _ := os.ReadDir(versions)
		for _, entry := range slices.Backward(entries) {
			if !otherPython.MatchString(entry.Name()) {
				dirs = append(dirs, filepath.Join(versions, entry.Name(), "bin"))
			}
		}
	}
	return pythonsIn(dirs)
}

func pythonsIn(dirs []string) (paths []string) {
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(dir, "..", "pyvenv.cfg")); err == nil || !filepath.IsAbs(dir) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if pythonName.MatchString(entry.Name()) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// otherPython matches the folders of installations that cannot load the wheels of an ordinary CPython.
var otherPython = regexp.MustCompile(`pypy|graalpy|pyodide|freethreaded|[0-9]t$`)

// whoAreYou makes an ordinary CPython print its minor version and its program.
const whoAreYou = `import sys
if sys.implementation.name == "cpython" and "t" not in getattr(sys, "abiflags", ""):
    print("%d.%d" % sys.version_info[:2], sys.executable)`

// identify says which Python the program at path is. It runs the program only if its name does not tell, as that of a
// shim does not.
func identify(ctx context.Context, path string) (interpreter, bool) {
	if _, err := exec.LookPath(path); err != nil {
		return interpreter{}, false
	}
	if minor := evidentMinor(path); minor != "" {
		return interpreter{path: hostfs.RealPath(path), minor: minor}, true
	}
	minor, program, ok := strings.Cut(ask(ctx, path, whoAreYou), " ")
	return interpreter{path: hostfs.RealPath(program), minor: minor}, ok && pythonMinor.MatchString(minor)
}

// ask returns what the Python at path prints for some code, or "" if it fails.
func ask(ctx context.Context, path, code string) string {
	return outputOf(ctx, path, "-I", "-S", "-X", "utf8", "-c", code)
}

// head returns the first bytes of the file at path, or "" if it cannot be read.
func head(path string) string {
	f, err := hostfs.OpenRegular(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	buffer := make([]byte, 256)
	n, _ := f.Read(buffer)
	return string(buffer[:n])
}
