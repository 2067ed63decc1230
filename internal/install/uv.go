package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/frockhost/frockhost/internal/composition"
)

// uv is the [packageManager] for PyPI.
type uv struct{}

// uvFlags override each of the user's settings that could run code, or change what is installed.
var uvFlags = []string{"--only-binary=:all:", "--no-sources", "--no-python-downloads", "--no-progress", "--color=never"}

// uvIgnored matches the variables that would lead uv to a project, or change what a lock means.
var uvIgnored = regexp.MustCompile(`^(VIRTUAL_ENV|UV_(PROJECT|WORKING_DIR\w*|PYTHON|CONSTRAINT|OVERRIDE|EXCLUDE|TORCH_BACKEND|` +
	`NO_CACHE|NO_VERIFY_HASHES|REQUIRE_HASHES|NO_BINARY\w*|NO_BUILD\w*|(NO_)?MANAGED_PYTHON|PYTHON_PREFERENCE))=`)

const noWheel = "Only wheels are installed, since building a package from its source runs its code. Try another version, or ask its author for a wheel."

var uvFailures = []knownFailure{
	{"Hash mismatch", wrongHash},
	{"not found in the package registry", "Check the package's name. A private index belongs in your own uv.toml, or in UV_INDEX."},
	{"there is no version of", "Check the version against those in the index."},
	{"does not satisfy Python", "Install a Python that it accepts, such as with: uv python install"},
	{"no usable wheels", noWheel},
	{"no wheels with a matching", noWheel},
	{"Failed to fetch", noNetwork},
}

// tidyUV takes the drawing from a line of uv's output, and drops the hints about flags that the user cannot give.
func tidyUV(line string) string {
	if strings.HasPrefix(line, "Using ") || strings.Contains(line, "--no-build") || strings.Contains(line, "--only-binary") {
		return ""
	}
	return strings.TrimPrefix(strings.TrimLeft(line, "×╰├│─▶ "), "error: ")
}

// oldestUV is the first release of uv in which a wheel can neither write nor delete a file outside the folder that it is
// installed in. Before it, the name of an entry point could put a program anywhere (GHSA-4gg8-gxpx-9rph).
const oldestUV = "0.11.15"

// checkUV refuses a release of uv that is older than oldestUV.
func checkUV(ctx context.Context, t *tool) error {
	out, err := t.run(ctx, "--version")
	if err != nil {
		return explain(err, t.path+" does not work", tidyUV, nil)
	}
	version, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(out.stdout), "uv "), " ")
	if semver.Compare("v"+version, "v"+oldestUV) < 0 {
		return problem(fmt.Sprintf("uv %s or later is needed, and %s is %.20q", oldestUV, t.path, version),
			"Older releases let a wheel write files outside its folder. Upgrade it, such as with: uv self update")
	}
	return nil
}

// runUV runs a "uv pip" command on the given requirements with python, and returns what it printed. target is the
// folder that the command installs in, or "".
func runUV(ctx context.Context, python interpreter, requirements, target string, args ...string) (string, error) {
	t, err := openTool("uv", "Install uv: https://docs.astral.sh/uv/getting-started/installation/")
	if err != nil {
		return "", err
	}
	defer t.close()
	t.target = target
	// The oldest macOS that a wheel must run on is fixed here, because uv's default changes with its releases.
	t.env = append(slices.DeleteFunc(t.env, uvIgnored.MatchString), "UV_NO_WRAP=1", "MACOSX_DEPLOYMENT_TARGET=14.0")
	// An empty uv.toml ends uv's search for a project's settings, and leaves the user's own in force.
	if err := errors.Join(writeFile(t.dir, "uv.toml", ""), writeFile(t.dir, requirementsName, requirements)); err != nil {
		return "", err
	}
	if err := checkUV(ctx, t); err != nil {
		return "", err
	}
	out, err := t.run(ctx, slices.Concat([]string{"pip"}, args, []string{
		requirementsName, "--cache-dir=" + t.cache, "--python=" + python.path, fmt.Sprintf("--python-version=%s.%d", python.minor, python.patch),
	}, uvFlags)...)
	return out.stdout, err
}

// compile returns uv's lock of spec's package for python, on all platforms. flags are added to uv's.
func (uv) compile(ctx context.Context, python interpreter, spec Spec, flags ...string) (string, error) {
	others, err := spec.others()
	if err != nil {
		return "", err
	}
	var wanted strings.Builder
	for _, s := range append(others, spec) {
		wanted.WriteString(s.requirement() + "\n")
	}
	out, err := runUV(ctx, python, wanted.String(), "", slices.Concat([]string{
		"compile", "--universal", "--no-header", "--no-annotate", "--strip-extras",
		"--no-emit-index-url", "--no-emit-find-links", "--no-emit-build-options",
	}, flags)...)
	return out, explain(err, fmt.Sprintf("uv cannot install %s for Python %s", spec.requirement(), python.minor), tidyUV, uvFailures)
}

// wheelHash matches the hash of a wheel in a pylock.toml.
var wheelHash = regexp.MustCompile(`\.whl".*?sha256 = "([0-9a-f]{64})"`)

// resolve returns the lock of spec's package for python. It has only the hashes of wheels.
func (u uv) resolve(ctx context.Context, python interpreter, spec Spec) (*pythonLock, error) {
	out, err := u.compile(ctx, python, spec, "--generate-hashes")
	if err != nil {
		return nil, err
	}
	// Only this other format says which file has which hash. It is not the one to commit, since it holds addresses.
	files, err := u.compile(ctx, python, spec, "--format=pylock.toml")
	if err != nil {
		return nil, err
	}
	ofWheel := map[string]bool{}
	for _, m := range wheelHash.FindAllStringSubmatch(files, -1) {
		ofWheel[hashFlag+m[1]] = true
	}
	lock := parseRequirements(out, python.minor)
	for i, r := range lock.requirements {
		// None is left if the index gives no hashes, and uv has computed one.
		if kept := slices.DeleteFunc(slices.Clone(r.hashes), func(hash string) bool { return !ofWheel[hash] }); len(kept) > 0 {
			lock.requirements[i].hashes = kept
		}
	}
	return lock, lock.check()
}

// pythonsFor returns the interpreters that spec's package may be installed for, with the user's default first.
func pythonsFor(ctx context.Context, spec Spec) ([]interpreter, error) {
	if spec.Python == "" {
		return allPythons(ctx)
	}
	python, err := findPython(ctx, spec.Python, anywhere)
	return []interpreter{python}, err
}

func (u uv) newest(ctx context.Context, spec Spec) (string, error) {
	pythons, err := pythonsFor(ctx, spec)
	if err != nil {
		return "", err
	}
	return u.newestFor(ctx, pythons, spec)
}

// newestFor returns the newest version of spec's package that one of pythons can run. Asking with the default alone
// would quietly give an old version where that is an old Python, as the one that comes with macOS is.
func (u uv) newestFor(ctx context.Context, pythons []interpreter, spec Spec) (string, error) {
	spec.With = nil
	python := slices.MaxFunc(pythons, compareMinors).asInstalled(ctx)
	out, err := u.compile(ctx, python, spec, "--no-deps", "--generate-hashes", "--fork-strategy=fewest")
	if err != nil {
		return "", err
	}
	lock := parseRequirements(out, python.minor)
	return lock.version(spec.Name), lock.check()
}

func (uv) readLock(dir string, spec Spec) (dependencyLock, error) {
	if spec.Python == "" {
		return nil, problem(recordName+" names no version of Python", restoreLock)
	}
	content, err := readText(dir, requirementsName)
	lock := parseRequirements(content, spec.Python)
	lock.patch = spec.patch
	return lock, err
}

func (u uv) create(ctx context.Context, dir string, spec Spec) (Server, error) {
	pythons, err := pythonsFor(ctx, spec)
	if err != nil {
		return Server{}, err
	}
	spec.Version, err = u.newestFor(ctx, pythons, spec)
	if err != nil {
		return Server{}, err
	}
	var first error
	for _, python := range pythons {
		err := u.createFor(ctx, dir, python, spec)
		if blamesPython(err) {
			// A package may need a later release of the same minor version, as with ">=3.12.3".
			python = python.asInstalled(ctx)
			err = u.createFor(ctx, dir, python, spec)
		}
		if err == nil {
			spec.Python, spec.patch = python.minor, python.patch
			return pythonServer(dir, spec)
		}
		first = cmp.Or(first, err)
		if !blamesPython(err) {
			return Server{}, err
		}
	}
	return Server{}, first
}

// blamesPython reports whether another version of Python might not fail with err.
func blamesPython(err error) bool {
	_, lacksWheel := errors.AsType[*UnsupportedError](err)
	p, ok := errors.AsType[*composition.Problem](err)
	return lacksWheel || ok && strings.Contains(p.Error(), "No solution found")
}

// createFor writes the lock of spec's package for python in dir, and installs it there.
func (u uv) createFor(ctx context.Context, dir string, python interpreter, spec Spec) error {
	lock, err := u.resolve(ctx, python, spec)
	if err != nil {
		return err
	}
	if err := lock.installWith(ctx, dir, thisPlatform, python); err != nil {
		return errors.Join(err, os.RemoveAll(filepath.Join(dir, sitePackages)))
	}
	return writeFile(dir, requirementsName, formatRequirements(lock.requirements))
}

// uvPlatforms has uv's names for the platforms. This machine's is named too, since uv would otherwise choose wheels by
// its version of glibc or macOS.
var uvPlatforms = map[Platform]string{
	{"linux", "amd64"}:   "x86_64-manylinux_2_28",
	{"linux", "arm64"}:   "aarch64-manylinux_2_28",
	{"darwin", "amd64"}:  "x86_64-apple-darwin",
	{"darwin", "arm64"}:  "aarch64-apple-darwin",
	{"windows", "amd64"}: "x86_64-pc-windows-msvc",
	{"windows", "arm64"}: "aarch64-pc-windows-msvc",
}

func (l *pythonLock) install(ctx context.Context, dir string, p Platform) ([]string, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	python, err := findPython(ctx, l.python, anywhere)
	if err != nil {
		return nil, err
	}
	python.patch = l.patch
	return nil, l.installWith(ctx, dir, p, python)
}

var lacksWheel = regexp.MustCompile(`(\S+) has no (usable wheels|wheels with a matching)`)

func (l *pythonLock) installWith(ctx context.Context, dir string, p Platform, python interpreter) error {
	platform, ok := uvPlatforms[p]
	if !ok {
		return &UnsupportedError{p, "no wheels are known for that platform"}
	}
	site := filepath.Join(dir, sitePackages)
	installWheels := func(requirements []requirement) error {
		// The files are copies, since uv's cache is removed afterwards.
		_, err := runUV(ctx, python, formatRequirements(requirements), site, "install", "--target="+site, "--python-platform="+platform,
			"--no-deps", "--require-hashes", "--reinstall", "--link-mode=copy", "--no-compile-bytecode", "--requirements")
		if err == nil {
			return nil
		}
		if m := lacksWheel.FindStringSubmatch(err.Error()); m != nil {
			return &UnsupportedError{p, fmt.Sprintf("%s has no wheel for it and Python %s. %s", m[1], python.minor, noWheel)}
		}
		return explain(err, "uv cannot install what "+requirementsName+" names", tidyUV, uvFailures)
	}
	if err := installWheels(l.requirements); err != nil {
		return err
	}
	// uv installs wheels side by side, so chance decides a file that two of them hold. Those are installed again in turn.
	for _, name := range overlapping(site) {
		if err := installWheels(l.named(name)); err != nil {
			return err
		}
	}
	return forgetMachine(site)
}
