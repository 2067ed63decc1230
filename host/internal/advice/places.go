package advice

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/statedir"
)

// This file knows the places for which no grant is ever offered. A user who means it can still write such a grant.

var (
	// systemFolders hold the system's settings, programs, devices and sockets. Removable disks are the exception.
	systemFolders = []string{
		"/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/nix", "/proc", "/run", "/sbin", "/sys", "/usr",
		"/var/run", "/var/spool", "/var/lib/docker", "/var/lib/kubelet", "/var/lib/cloud", "/private/etc", "/system", "/library",
	}
	removableDisks = "/run/media"
	// sharedFolders hold what belongs to many users and programs. A folder inside one may be granted.
	sharedFolders = []string{"/", "/media", "/mnt", "/opt", "/run/media", "/srv", "/tmp", "/var", "/var/lib", "/var/log", "/var/tmp", "/volumes"}
	// homeParents hold the users' home folders.
	homeParents = []string{"/home", "/users", "/var/home"}
	// settingsFolders are the folders in a home where programs keep credentials, beside those that begin with a dot.
	settingsFolders = []string{"appdata", "library", "snap"}
	// credentialNames are the names of files and folders that hold credentials, wherever they are.
	credentialNames = []string{".aws", ".azure", ".docker", ".git-credentials", ".gnupg", ".kube", ".netrc", ".npmrc", ".pypirc", ".ssh"}
)

// whyNever returns why no grant of dir is offered, as a clause with its full stop, or "".
func (j *judge) whyNever(dir string, write bool) string {
	if slices.ContainsFunc(spellings(dir), isWide) {
		return j.shown(dir) + " holds far more than one package needs."
	}
	if why := j.whyClosed(dir); why != "" || !write || !holdsPrograms(dir) {
		return why
	}
	return "programs on the PATH come from there, and they run unconfined."
}

// holdsPrograms reports whether a folder holds one that is on the PATH, or lies in the libraries beside such a one.
func holdsPrograms(dir string) bool {
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(entry) {
			continue
		}
		libraries := spellings(filepath.Join(entry, "..", "lib"))
		for _, spelt := range spellings(dir) {
			holds := func(bin string) bool { return hostfs.WithinClean(bin, spelt) }
			if slices.ContainsFunc(spellings(filepath.Clean(entry)), holds) || hostfs.WithinClean(spelt, libraries...) {
				return true
			}
		}
	}
	return false
}

// whyClosed returns why no grant that leads to path is offered, as a clause with its full stop, or "".
func (j *judge) whyClosed(path string) string {
	for _, spelt := range spellings(path) {
		parts := strings.Split(spelt, "/")
		isHosts := func(part string) bool {
			return part == statedir.DefaultName || strings.HasPrefix(part, "frockhost-plugin-")
		}
		switch {
		case slices.ContainsFunc(parts, isHosts), j.StateDir != "" && hostfs.WithinClean(spelt, spellings(j.StateDir)...):
			return "it is part of the host's state."
		case slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(credentialNames, part) }),
			isSettings(spelt) && !j.inProject(spelt):
			return "credentials are kept in such places."
		case j.isSystems(spelt):
			return "it belongs to the system."
		}
	}
	return ""
}

func (j *judge) isSystems(path string) bool {
	path = protect.Fold(path)
	return hostfs.WithinClean(path, systemFolders...) && !hostfs.WithinClean(path, removableDisks) && !j.inProject(path)
}

// inProject reports whether a folded path is in the composition's folder, unless that is as wide as a home folder.
func (j *judge) inProject(path string) bool {
	dirs := spellings(j.File.Dir())
	return hostfs.WithinClean(path, dirs...) && !slices.ContainsFunc(dirs, isWide)
}

// spellings returns a path as it is written and with its links resolved, both as [protect.Fold] spells them.
func spellings(path string) []string {
	return []string{protect.Fold(path), protect.Fold(hostfs.RealPath(path))}
}

// homeOf returns the home folder that a folded path is in, or "".
func homeOf(path string) string {
	for _, home := range append(ownHome(), "/root") {
		if home != "/" && hostfs.WithinClean(path, home) {
			return home
		}
	}
	for _, parent := range homeParents {
		if rest, ok := strings.CutPrefix(path, parent+"/"); ok {
			user, _, _ := strings.Cut(rest, "/")
			return parent + "/" + user
		}
	}
	return ""
}

func ownHome() []string {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	return spellings(filepath.Clean(home))
}

// isWide reports whether a folded path is a home folder, a shared folder, or a folder that holds the user's home.
func isWide(path string) bool {
	holds := func(inner string) bool { return hostfs.WithinClean(inner, path) }
	return path == homeOf(path) || slices.ContainsFunc(slices.Concat(sharedFolders, homeParents, ownHome(), spellings(filepath.Clean(os.TempDir()))), holds)
}

// isSettings reports whether a folded path is among the settings in a home folder.
func isSettings(path string) bool {
	home := homeOf(path)
	top, _, _ := strings.Cut(strings.TrimPrefix(path, home+"/"), "/")
	return home != "" && (strings.HasPrefix(top, ".") || slices.Contains(settingsFolders, top))
}
