package install

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	requirementsName = "requirements.txt"
	sitePackages     = "site-packages"
	hashFlag         = "--hash=sha256:"
)

// A pythonLock is a requirements.txt for one minor version of Python, and for all platforms.
type pythonLock struct {
	python       string
	patch        uint // patch is the release of that Python which uv is to assume.
	requirements []requirement
	// fault is the reason why the file must not be installed, or nil.
	fault error
}

// A requirement is one version of one package, with the hashes of its wheels.
type requirement struct {
	name, version string
	marker        string   // marker is the condition under which the package is needed. It may be empty.
	hashes        []string // Each of hashes starts with hashFlag.
}

var (
	// A marker is made of words, comparisons and quoted values. uv reads anything after " -" as an option.
	lockedLine = regexp.MustCompile(`^(` + pypiName + `)(?:\[[\w., -]*\])? ?== ?(` + pep440 + `)` +
		`(?: ?; ?((?:[\w .()<>=!~]|'[\w.*+]*[\w.*+-]*'|"[\w.*+]*[\w.*+-]*")+?))?((?: ` + hashFlag + `[0-9a-f]{64})*)$`)
	comment        = regexp.MustCompile(`(^|\s)#.*`)
	platformMarker = regexp.MustCompile(`\b(sys_platform|os_name|platform_(system|machine|release|version))\b`)
)

// parseRequirements reads the little of pip's format that a lock needs. Any other line sets the lock's fault.
func parseRequirements(content, python string) *pythonLock {
	lock := &pythonLock{python: python}
	var words []string
	start := 0
	for i, line := range strings.Split(content+"\n", "\n") {
		if len(words) == 0 {
			start = i + 1
		}
		line, continued := strings.CutSuffix(strings.TrimSpace(comment.ReplaceAllString(line, "")), `\`)
		words = append(words, strings.Fields(line)...)
		if continued || len(words) == 0 {
			continue
		}
		if fault := lock.add(strings.Join(words, " ")); fault != "" && lock.fault == nil {
			lock.fault = problem(fmt.Sprintf("%s:%d cannot be installed safely: %.80q %s", requirementsName, start, words[0], fault),
				"Only an index's wheels with locked hashes are installed, since installing anything else can run its code.", restoreLock)
		}
		words = nil
	}
	return lock
}

// add adds the requirement on one line, or says what is wrong with the line.
func (l *pythonLock) add(line string) (fault string) {
	switch m := lockedLine.FindStringSubmatch(line); {
	case strings.HasPrefix(line, "-"):
		return "is an option"
	case m == nil && strings.ContainsAny(line, `@/\`):
		return "comes from a URL or a file, and not from an index"
	case m == nil || archiveName.MatchString(m[2]):
		return "is not of the form NAME==VERSION --hash=sha256:HASH"
	case m[4] == "":
		return "has no hash"
	default:
		l.requirements = append(l.requirements, requirement{canonicalName(m[1]), m[2], m[3], strings.Fields(m[4])})
		return ""
	}
}

func formatRequirements(requirements []requirement) string {
	var b strings.Builder
	for _, r := range requirements {
		head := r.name + "==" + r.version
		if r.marker != "" {
			head += " ; " + r.marker
		}
		b.WriteString(strings.Join(append([]string{head}, r.hashes...), " \\\n    ") + "\n")
	}
	return b.String()
}

func (*pythonLock) folder() string { return sitePackages }

func (l *pythonLock) check() error { return l.fault }

// named returns the requirements for one package. There are several if platforms need different versions.
func (l *pythonLock) named(name string) []requirement {
	return slices.DeleteFunc(slices.Clone(l.requirements), func(r requirement) bool { return r.name != canonicalName(name) })
}

func (l *pythonLock) version(name string) string {
	if found := l.named(name); len(found) > 0 {
		return found[0].version
	}
	return ""
}

func (l *pythonLock) fingerprint() string {
	if l.fault != nil {
		return ""
	}
	return fingerprintOf([]string{l.python, fmt.Sprint(l.patch), formatRequirements(l.requirements)})
}

// portable requires each package to have a single wheel, which is pure, and to be needed on all platforms. A pure wheel
// alone proves nothing, since it may be this platform's substitute for the native wheels of others.
func (l *pythonLock) portable(installed string) bool {
	varies := slices.ContainsFunc(l.requirements, func(r requirement) bool { return len(r.hashes) > 1 || platformMarker.MatchString(r.marker) })
	return !varies && !slices.ContainsFunc(distributions(installed), distribution.isNative)
}
