package composition

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

const cwdVariable = "${cwd}"

// slashed returns a path as written, with backslashes as slashes on every
// system, so that a file written on Windows means the same in CI.
func (v value) slashed() string {
	s := v.nonEmpty()
	if strings.ContainsFunc(s, unicode.IsControl) {
		v.errorf(`the path %s holds a control character; in double quotes, write / for \`, quote(s))
	}
	return strings.ReplaceAll(s, `\`, "/")
}

// path returns the value as an absolute path. A relative path starts from the composition's folder, unless it
// begins with ~ or ${cwd}.
func (v value) path() string {
	if v.kind == nullNode && v.text == "~" {
		v.errorf(`YAML reads a bare ~ as nothing; write "~" for the home folder`)
		return ""
	}
	return v.resolve(v.slashed())
}

func (v value) resolve(written string) string {
	base, rest := v.d.dir, written
	var err error
	switch first, after, _ := strings.Cut(written, "/"); {
	case first == cwdVariable:
		base, err = os.Getwd()
		rest = after
	case first == "~":
		base, err = os.UserHomeDir()
		rest = after
	case strings.HasPrefix(first, "~"), strings.HasPrefix(first, "$") && !strings.HasPrefix(first, "${"):
		v.errorf(`%s is not expanded: a path may begin with ~/ or ${cwd}/, or with ./ for a folder of that name`, quote(first))
	case filepath.IsAbs(written):
		base = ""
	}
	if err != nil {
		v.errorf("cannot expand %s: %v", quote(written), err)
	}
	if strings.Contains(rest, "${") {
		v.errorf("%s: the only variable is ${cwd}, and it must be the path's first part", quote(written))
	}
	return filepath.Join(base, filepath.FromSlash(rest))
}
