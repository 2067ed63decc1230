package program

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding/workspace"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// lookPath keeps the links in the path that it returns, since a program may act on the name that it has.
func (s *Spec) lookPath(name string) (string, error) {
	if filepath.Base(name) != name && !filepath.IsAbs(name) {
		name = filepath.Join(s.Dir, name)
	}
	if filepath.IsAbs(name) {
		name = s.inWorktree(name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", s.problem(fmt.Sprintf("the program cannot be run: %v", err),
			"Install it, or add its folder to the PATH that frockhost starts with. An editor's PATH is often shorter than a shell's.")
	}
	return path, nil
}

// installation returns what it takes to run the program at path, if that is installed outside the
// system's folders, as nvm, pyenv and Homebrew do.
//
// A package may have written the program. Then only a name on the host's PATH is taken from it, or a
// link or a first line could have any file opened.
func (s *Spec) installation(path string) (read []string) {
	interpreter := interpreterOf(path)
	if s.installed(path) {
		read = partsOf(path)
	} else if interpreter != "" {
		interpreter = filepath.Base(interpreter)
	}
	if interpreter, err := exec.LookPath(interpreter); err == nil && s.installed(interpreter) {
		read = append(read, partsOf(interpreter)...)
	}
	return read
}

// installed reports whether the program at path is out of every package's hands.
func (s *Spec) installed(path string) bool {
	theirs := workspace.Writable(s.File)
	if s.StateDir != "" { // which holds pinned trees and worktrees
		theirs = append(theirs, workspace.RealPath(s.StateDir))
	}
	for _, m := range s.File.Members() {
		if m.Dir != "" {
			theirs = append(theirs, workspace.RealPath(m.Dir))
		}
	}
	_, escapes := workspace.Planted(s.File, path)
	return filepath.IsAbs(path) && !escapes && !hostfs.Within(workspace.RealPath(path), theirs...) &&
		!hostfs.Within(workspace.RealPath(filepath.Dir(path)), theirs...)
}

// interpreterOf returns the program that a script's first line names, past any env, or "".
func interpreterOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe would block
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	first, _, _ := bufio.NewReader(f).ReadLine() // empty if it fails
	line, ok := strings.CutPrefix(string(first), "#!")
	if !ok {
		return ""
	}
	for _, word := range strings.Fields(line) {
		if filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// partsOf returns a program and the code that is installed with it. The folder above bin is not
// taken whole, since that may be the home folder, or ~/.cargo with its credentials.
func partsOf(path string) (parts []string) {
	target := workspace.RealPath(path)
	add := func(prefix string, names ...string) {
		for _, name := range names {
			if part := filepath.Join(prefix, name); exists(part) && !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	add(target, ".")
	for _, bin := range []string{filepath.Dir(path), filepath.Dir(target)} {
		if filepath.Base(bin) != "bin" {
			continue
		}
		prefix := filepath.Dir(bin)
		add(prefix, "bin", "lib", "lib64", "libexec", "pyvenv.cfg")
		if exists(filepath.Join(prefix, "pkg", "tool")) { // Go
			add(prefix, "pkg", "src", "go.env", "VERSION")
		}
	}
	if brew, _, ok := strings.Cut(target, "/Cellar/"); ok { // where formulae share their libraries
		add(brew, "Cellar", "opt", "lib")
	}
	return parts
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
