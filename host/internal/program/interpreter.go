package program

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/install"
)

// lookPath finds the program to run. It leaves the links in the path unresolved, since a program may act on the
// name that it was started by.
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

var versionedPython = regexp.MustCompile(`^python(3\.[0-9]+)$`)

// findInterpreter is like lookPath, but looks harder for the Node.js or the Python of a server. What is on the PATH may
// be a version manager's shim, which cannot run confined. The Python that wheels need is often not there at all.
func (s *Spec) findInterpreter(ctx context.Context, name string) (string, error) {
	path, err := s.lookPath(name)
	isShim := err == nil && install.IsShim(path)
	switch m := versionedPython.FindStringSubmatch(name); {
	case s.OneCall || err == nil && !isShim:
	case m != nil:
		path, err = install.FindPython(ctx, m[1], s.installed)
		if p, ok := errors.AsType[*composition.Problem](err); ok {
			return "", s.problem(p.Message, p.Diagnostics...)
		}
	case isShim && slices.Contains([]string{"node", "python", "python3"}, name) && s.IsConfined() && s.installed(path):
		if behind := install.BehindShim(ctx, path); s.installed(behind) {
			path = behind
		}
	}
	return path, err
}

// FindPython3 returns the machine's own Python for the package's cells, which is never one that a package could have
// written. The error is a *composition.Problem.
func FindPython3(ctx context.Context, s Spec) (string, error) {
	return install.Python3(ctx, s.installed)
}

// installation returns the paths that the program at path must be able to read in order to run, if it is
// installed outside the system's folders, as with nvm, pyenv and Homebrew.
//
// If a package could have written the program, only its interpreter's name is believed, and is looked up on the
// host's PATH. Otherwise a link or a #! line could open any file to the program.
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

// installed reports whether the program at path is in a place where no package could have written it.
func (s *Spec) installed(path string) bool {
	theirs := fsgrant.Writable(s.File)
	// The state folder counts as writable by packages, since it holds their locked source trees and sub-agents'
	// worktrees.
	if s.StateDir != "" {
		theirs = append(theirs, hostfs.RealPath(s.StateDir))
	}
	for _, m := range s.File.Members() {
		if m.Dir != "" {
			theirs = append(theirs, hostfs.RealPath(m.Dir))
		}
	}
	_, escapes := fsgrant.WritableSymlinkDir(s.File, path)
	return filepath.IsAbs(path) && !escapes && !hostfs.Within(hostfs.RealPath(path), theirs...) &&
		!hostfs.Within(hostfs.RealPath(filepath.Dir(path)), theirs...)
}

// interpreterOf returns the program that a script's #! line names, looking past env and its options. It returns
// "" for any other file.
func interpreterOf(path string) string {
	f, err := hostfs.OpenRegular(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	// If the read fails, the line is empty and names no interpreter.
	first, _, _ := bufio.NewReader(f).ReadLine()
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

// partsOf returns the paths of a program and of the libraries that are installed with it. The folder above bin
// is not returned whole, since that may be the home folder, or ~/.cargo with its credentials.
func partsOf(path string) (parts []string) {
	target := hostfs.RealPath(path)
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
		// Conda's OpenSSL keeps its settings and certificate authorities here, and its Node.js does not start without
		// them. The rest of the folder may hold private keys.
		add(filepath.Join(prefix, "ssl"), "openssl.cnf", "cert.pem", "cacert.pem")
		// A pkg/tool folder beside bin marks a Go toolchain, which must also read its tools and the standard
		// library's sources.
		if exists(filepath.Join(prefix, "pkg", "tool")) {
			add(prefix, "pkg", "src", "go.env", "VERSION")
		}
	}
	// Homebrew's formulae use each other's libraries, so a program in the Cellar needs all of them.
	if brew, _, ok := strings.Cut(target, "/Cellar/"); ok {
		add(brew, "Cellar", "opt", "lib")
	}
	return parts
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
