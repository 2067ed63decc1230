package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/text"
)

// npm is the [packageManager] for the npm registry.
type npm struct{}

// npmFlags override each of the user's settings that could run code, or change what is installed.
var npmFlags = []string{
	"--ignore-scripts", "--global=false", "--location=project", "--workspaces=false", "--dry-run=false",
	"--package-lock", "--lockfile-version=3", "--install-strategy=hoisted", "--bin-links", "--umask=022",
	"--include=optional", "--include=peer", "--engine-strict=false",
	"--no-audit", "--no-fund", "--no-update-notifier", "--no-progress", "--no-color", "--no-json", "--loglevel=warn",
}

// npmSettings keep npm from git repositories and local files. They are variables, because a release of npm
// that does not know one ignores it. Such a release is still stopped from cloning by the lack of a git program.
// allow-remote is not among them, since npm 11 then refuses a registry's own package if it bundles others. A tarball
// from a URL is only read while a lock is made, and that lock is then refused.
var npmSettings = []string{"npm_config_allow_git=none", "npm_config_allow_file=none", "npm_config_allow_directory=none"}

const noGit = "frockhost-allows-no-git"

const notFromRegistry = "It depends on a git repository, a URL or a file, and only a registry's packages are installed."

var npmFailures = []knownFailure{
	{"code E404", "Check the package's name. For a private package, log in to its registry with: npm login"},
	{"code ETARGET", "To list a package's versions, run: npm view NAME versions"},
	{"code EINTEGRITY", wrongHash},
	{"code E401", "Log in to the registry with: npm login"},
	{"code E403", "Log in to the registry with: npm login"},
	{"code EALLOW", notFromRegistry},
	{noGit, notFromRegistry},
	{"code ECONN", noNetwork},
	{"code ENOTFOUND", noNetwork},
	{"code EAI_AGAIN", noNetwork},
}

var (
	npmPrefix = regexp.MustCompile(`^npm (error|ERR!) *(404|notarget)? *`)
	// npmChatter matches the lines of npm's output that say nothing about the failure at hand.
	npmChatter = regexp.MustCompile(`^(npm (warn|WARN|notice)|code |errno |syscall |at |A complete log|Note that you|tarball, folder|In most cases|a package version)`)
)

func tidyNPM(line string) string {
	line = npmPrefix.ReplaceAllString(line, "")
	if npmChatter.MatchString(line) {
		return ""
	}
	return line
}

// runNPM runs an npm command on the package in dir, and returns npm's warnings. failure is the message of its error.
func runNPM(ctx context.Context, dir, failure string, args ...string) (warnings string, err error) {
	t, err := openTool("npm", "Install Node.js, which comes with npm, from https://nodejs.org.")
	if err != nil {
		return "", err
	}
	defer t.close()
	t.env, t.target = append(t.env, npmSettings...), dir
	// npm takes a path through a link for a package that is linked from elsewhere.
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	// With --prefix, npm would look for the machine's settings in that folder, and so miss a company's registry.
	if os.Getenv("npm_config_globalconfig") == "" {
		out, err := t.run(ctx, "config", "get", "globalconfig", "--global", "--no-json")
		if err != nil {
			return "", explain(err, failure, tidyNPM, nil)
		}
		t.env = append(t.env, "npm_config_globalconfig="+strings.TrimSpace(out.stdout))
	}
	out, err := t.run(ctx, slices.Concat(args, npmFlags, []string{"--prefix=" + dir, "--cache=" + t.cache, "--git=" + filepath.Join(t.dir, noGit)})...)
	return out.stderr, explain(err, failure, tidyNPM, npmFailures)
}

// resolve writes root and its lock in the empty folder dir, and returns npm's warnings.
func (npm) resolve(ctx context.Context, dir string, spec Spec, root npmRoot) (warnings string, err error) {
	if err := writeJSON(dir, npmRootName, root.forNPM); err != nil {
		return "", err
	}
	return runNPM(ctx, dir, "npm cannot install "+spec.requirement(), "install", "--package-lock-only", "--save", "--prefer-online")
}

func (n npm) newest(ctx context.Context, spec Spec) (string, error) {
	root, err := rootFor(spec)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "frockhost-npm-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if _, err := n.resolve(ctx, dir, spec, root); err != nil {
		return "", err
	}
	lock, err := readNPMLock(dir, npmLockName)
	if err != nil {
		return "", err
	}
	return lock.version(spec.Name), nil
}

func (npm) readLock(dir string, _ Spec) (dependencyLock, error) { return readNPMLock(dir, npmLockName) }

func (n npm) create(ctx context.Context, dir string, spec Spec) (Server, error) {
	root, err := rootFor(spec)
	if err != nil {
		return Server{}, err
	}
	warnings, err := n.resolve(ctx, dir, spec, root)
	if err != nil {
		return Server{}, err
	}
	lock, err := readNPMLock(dir, npmLockName)
	if err != nil {
		return Server{}, err
	}
	notes, err := lock.install(ctx, dir, thisPlatform)
	if err != nil {
		return Server{}, err
	}
	spec.Version = lock.version(spec.Name)
	command, err := lock.command(dir, spec)
	if err != nil {
		return Server{}, err
	}
	var about struct{ Description string }
	_ = readJSON(dir, joinPath("", spec.Name)+"/package.json", &about) // A server needs no description.
	server := Server{Spec: spec, SemVer: spec.Version, Description: about.Description, Command: command, Notes: append(notes, engineNotes(warnings)...)}
	return server, lock.save(dir, root)
}

// save writes the package.json and the lock to commit in dir, which holds the lock as npm wrote it. They name exact
// versions, and neither the folder nor a registry, whose address may be a mirror's or hold a token.
func (l *npmLock) save(dir string, root npmRoot) error {
	versions := maps.Clone(root.forNPM.Dependencies)
	for _, name := range root.named {
		versions[name] = l.version(name)
	}
	var whole struct {
		LockfileVersion int                                   `json:"lockfileVersion"`
		Requires        bool                                  `json:"requires"`
		Packages        map[string]map[string]json.RawMessage `json:"packages"`
	}
	if err := readJSON(dir, npmLockName, &whole); err != nil {
		return err
	}
	for _, entry := range whole.Packages {
		delete(entry, "resolved")
	}
	exact, err := json.Marshal(versions)
	whole.Packages[""]["dependencies"] = exact
	delete(whole.Packages[""], "name")
	return errors.Join(err, root.save(dir, exact), writeJSON(dir, npmLockName, whole))
}

func (l *npmLock) install(ctx context.Context, dir string, p Platform) ([]string, error) {
	paths, err := l.choose(p)
	if err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp(dir, "plan-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	plan, installed := l.plan(paths), filepath.Join(work, nodeModules)
	wants := npmWants{Private: true, Dependencies: plan.Packages[""].Dependencies}
	if err := errors.Join(writeJSON(work, npmLockName, plan), writeJSON(work, npmRootName, wants)); err != nil {
		return nil, err
	}
	if _, err := runNPM(ctx, work, "npm cannot install what "+npmLockName+" names", "ci"); err != nil {
		return nil, err
	}
	// npm's record describes the plan, and would mislead npm if the user ran it here.
	if err := errors.Join(os.MkdirAll(installed, 0o777), os.RemoveAll(filepath.Join(installed, ".package-lock.json"))); err != nil {
		return nil, err
	}
	if err := os.Rename(installed, filepath.Join(dir, nodeModules)); err != nil {
		return nil, err
	}
	return l.scriptNotes(dir, paths), nil
}

// scripted returns the sorted names of those of the packages at paths in dir that npm would have built or run a script of.
func (l *npmLock) scripted(dir string, paths []string) (names []string) {
	for _, path := range paths {
		_, err := os.Lstat(filepath.Join(dir, filepath.FromSlash(path), "binding.gyp"))
		if l.Packages[path].HasInstallScript || err == nil {
			names = append(names, l.name(path))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *npmLock) scriptNotes(dir string, paths []string) []string {
	names := l.scripted(dir, paths)
	if len(names) == 0 {
		return nil
	}
	return []string{"The install scripts of " + strings.Join(names, ", ") +
		" were not run. Most packages work without them, but not one that compiles or downloads a part of itself."}
}

var badEngine = regexp.MustCompile(`package: '([^'\n]+)',[^{]*required: \{[^}]*?node: '([^'\n]+)'[^}]*\},[^{]*current: \{[^}]*?node: '([^'\n]+)'`)

// engineNotes tells of the first package that npm has warned is made for another version of Node.js.
func engineNotes(warnings string) []string {
	m := badEngine.FindStringSubmatch(warnings)
	if m == nil {
		return nil
	}
	return []string{text.Line(fmt.Sprintf("%s asks for Node.js %s, and this is %s. If the server fails, install that Node.js.", m[1], m[2], m[3]))}
}

// command returns the command that starts the server in dir.
func (l *npmLock) command(dir string, spec Spec) ([]string, error) {
	file, err := l.chooseBin(spec)
	if err != nil {
		return nil, err
	}
	start := head(filepath.Join(dir, filepath.FromSlash(file)))
	if start == "" {
		return nil, problem(fmt.Sprintf("%s lacks its program, %q", spec.requirement(), file),
			"An install script may be meant to make it, and those are never run.")
	}
	if plainNode.MatchString(start) || !strings.HasPrefix(start, "#!") && slices.Contains([]string{".js", ".mjs", ".cjs"}, path.Ext(file)) {
		return []string{"node", file}, nil
	}
	return []string{file}, nil
}

// plainNode matches a #! line that names Node.js and gives it no option.
var plainNode = regexp.MustCompile(`^#! *(\S*/env +)?(\S*/)?node[ \r]*\n`)

// chooseBin returns the path of the program that npx would run: the one that spec names, the package's only one, or
// the one that has the package's name.
func (l *npmLock) chooseBin(spec Spec) (string, error) {
	own := joinPath("", spec.Name)
	bins := l.Packages[own].Bin
	if files := slices.Compact(slices.Sorted(maps.Values(bins))); spec.Bin == "" && len(files) == 1 {
		return path.Join(own, path.Join("/", files[0])), nil
	}
	candidates := []string{own}
	if spec.Bin != "" {
		candidates = append(candidates, l.paths()...)
	}
	name := cmp.Or(spec.Bin, path.Base(spec.Name))
	for _, candidate := range candidates {
		if file, ok := l.Packages[candidate].Bin[name]; ok {
			return path.Join(candidate, path.Join("/", file)), nil
		}
	}
	return "", noProgram(spec, name, slices.Sorted(maps.Keys(bins)))
}

// noProgram returns the error for a package that has the given programs, and none called name.
func noProgram(spec Spec, name string, programs []string) error {
	if len(programs) == 0 {
		return problem(spec.requirement()+" has no program to run", "It may be a library. Check the name of the server's package.")
	}
	return problem(fmt.Sprintf("%s has no program called %s", spec.requirement(), name),
		fmt.Sprintf("It has %q. Name the one to run with --bin.", programs))
}
