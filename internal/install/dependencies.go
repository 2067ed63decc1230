package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/tree"
)

// A Platform is a system that files are installed for, in Go's words.
type Platform struct{ OS, Arch string }

func (p Platform) String() string { return p.OS + "/" + p.Arch }

var thisPlatform = Platform{runtime.GOOS, runtime.GOARCH}

// An UnsupportedError says that a dependency lock has nothing that would run on a platform.
type UnsupportedError struct {
	Platform Platform
	Reason   string
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("it cannot be installed for %s: %s", e.Platform, e.Reason)
}

// A dependencyLock is a package-lock.json or a requirements.txt that has been read. It may name what must not be
// installed, which check and install refuse.
type dependencyLock interface {
	// folder is the name of the folder that holds the installed files.
	folder() string
	// version returns the locked version of a package, or "".
	version(name string) string
	// fingerprint changes when what install would install on this platform does.
	fingerprint() string
	// check refuses a lock that names anything but a registry's files and their hashes.
	check() error
	// install makes folder in the empty folder dir, and returns notes for the user.
	install(ctx context.Context, dir string, p Platform) (notes []string, err error)
	// portable reports whether every platform gets the files that are in the folder installed.
	portable(installed string) bool
}

// Dependencies are what the dependency lock in a package's folder names.
type Dependencies struct {
	dir  string
	lock dependencyLock
}

// Locked returns the dependencies that the folder dir locks, or nil if it has no dependency lock. That lock is any
// package-lock.json, or the requirements.txt of a folder that [Create] made.
func Locked(dir string) (*Dependencies, error) {
	spec, err := readRecord(dir)
	byHand := errors.Is(err, fs.ErrNotExist)
	if byHand {
		spec.Registry = NPM
	} else if err != nil {
		return nil, err
	}
	lock, err := managers[spec.Registry].readLock(dir, spec)
	switch {
	case err == nil:
		return &Dependencies{dir, lock}, nil
	// Whoever has installed a folder by hand needs no lock that this package can read.
	case byHand && (errors.Is(err, fs.ErrNotExist) || hasPackages(filepath.Join(dir, nodeModules))):
		return nil, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, problem("its dependency lock is missing: "+err.Error(), restoreLock)
	}
	return nil, err
}

// Folder returns the name of the folder that holds the installed files.
func (d *Dependencies) Folder() string { return d.lock.folder() }

func (d *Dependencies) installed() string { return filepath.Join(d.dir, d.Folder()) }

// Due reports whether the dependencies are not installed, or were installed from another lock. Files of unknown origin
// are the user's business, and so is an edit to a file.
func (d *Dependencies) Due() bool {
	if info, err := os.Lstat(d.installed()); err == nil && !info.IsDir() {
		return false
	}
	if lock, ok := d.lock.(*npmLock); ok {
		if agrees, known := lock.agreesWithNPM(d.installed()); known {
			return !agrees
		}
	}
	if stamp, ok := readStamp(d.installed()); ok {
		return stamp.Lock != d.lock.fingerprint()
	}
	return !hasPackages(d.installed())
}

// hasPackages reports whether a folder holds anything but hidden files, such as the caches of tools.
func hasPackages(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") })
}

// ForDevelopment reports whether the lock names only tools for development, such as a compiler, and none is installed.
func (d *Dependencies) ForDevelopment() bool {
	lock, ok := d.lock.(*npmLock)
	return ok && lock.forDevelopment() && !hasPackages(d.installed())
}

// Edited reports whether the installed files have changed since [Dependencies.Install] or [Create] installed them.
func (d *Dependencies) Edited(ctx context.Context) bool {
	stamp, ok := readStamp(d.installed())
	return ok && !stamp.covers(ctx, d.installed())
}

// UnrunScripts names the packages in the folder dir whose install scripts were not run. It returns nil for files that
// another tool has installed, and if it cannot tell.
func UnrunScripts(dir string) []string {
	if _, ours := readStamp(filepath.Join(dir, nodeModules)); !ours {
		return nil
	}
	lock, err := readNPMLock(dir, npmLockName)
	if err != nil {
		return nil
	}
	paths, _ := lock.choose(thisPlatform) // A lock that cannot be installed has no paths.
	return lock.scripted(dir, paths)
}

// PerPlatform reports whether [Dependencies.InstallFor] would give another platform other files than are installed.
func (d *Dependencies) PerPlatform() bool {
	return hasPackages(d.installed()) && d.lock.check() == nil && !d.lock.portable(d.installed())
}

// InstallFor installs the dependencies for a platform in the empty folder dir, as its subfolder Folder. It fails with
// an [*UnsupportedError] if they have no build for that platform.
func (d *Dependencies) InstallFor(ctx context.Context, dir string, p Platform) error {
	_, err := d.lock.install(ctx, dir, p)
	return err
}

// An Outcome is what the user should hear of an install.
type Outcome struct {
	Notes []string
	// Kept is the folder that now holds the files of an earlier install, if they may have the user's edits.
	Kept string
}

// Install installs the dependencies in the package's folder if they are due. It waits for another process that is
// doing so. The outcome counts even if there is an error.
func (d *Dependencies) Install(ctx context.Context) (Outcome, error) {
	lock, err := waitForLock(ctx, d.dir)
	if err != nil {
		return Outcome{}, err
	}
	defer lock.Close()
	if !d.Due() {
		return Outcome{}, nil
	}
	stage, err := newStage(d.dir)
	if err != nil {
		return Outcome{}, err
	}
	defer stage.remove()
	notes, err := d.lock.install(ctx, stage.files, thisPlatform)
	if err != nil {
		return Outcome{}, err
	}
	fresh := filepath.Join(stage.files, d.Folder())
	if err := writeStamp(ctx, fresh, d.lock); err != nil {
		return Outcome{}, err
	}
	kept, err := d.clear(ctx, stage)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{notes, kept}, os.Rename(fresh, d.installed())
}

// clear moves the installed files out of the way. They go with the stage if they are known to be as they were
// installed. Otherwise clear returns the folder that keeps them.
func (d *Dependencies) clear(ctx context.Context, stage *stage) (kept string, err error) {
	if _, err := os.Lstat(d.installed()); err != nil {
		return "", nil
	}
	stamp, ok := readStamp(d.installed())
	if !hasPackages(d.installed()) || ok && stamp.covers(ctx, d.installed()) {
		return "", os.Rename(d.installed(), filepath.Join(stage.dir, "old"))
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	kept, err = ignoredFolder(d.dir, tree.OwnPrefix+"replaced-")
	if err != nil {
		return "", err
	}
	return kept, os.Rename(d.installed(), filepath.Join(kept, d.Folder()))
}

const (
	stampName    = tree.OwnPrefix + "installed"
	stampVersion = 1
)

// A stamp lies among the installed files, and says what they were installed from. It decides only whether to install,
// and never what may run, so a forged stamp gains nothing.
type stamp struct {
	Version int    `json:"version"`
	Lock    string `json:"lock"`  // Lock is the fingerprint of the dependency lock.
	Files   string `json:"files"` // Files is the hash of the files as they were installed.
}

func writeStamp(ctx context.Context, installed string, lock dependencyLock) error {
	files, err := hashFiles(ctx, installed)
	if err != nil {
		return err
	}
	return writeJSON(installed, stampName, stamp{stampVersion, lock.fingerprint(), files})
}

// readStamp returns the stamp in the folder installed, if it has one that this release can read.
func readStamp(installed string) (stamp, bool) {
	var s stamp
	err := readJSON(installed, stampName, &s)
	return s, err == nil && s.Version == stampVersion
}

func (s stamp) covers(ctx context.Context, installed string) bool {
	files, err := hashFiles(ctx, installed)
	return err == nil && files == s.Files
}

func hashFiles(ctx context.Context, dir string) (string, error) {
	sum := sha256.New()
	err := tree.Write(ctx, sum, dir)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

func fingerprintOf(lines []string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(thisPlatform.String()+"\n"+strings.Join(lines, "\n"))))
}
