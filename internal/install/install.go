// Package install installs MCP servers from npm and PyPI, and installs a package's dependencies again from the
// dependency lock in its folder. It uses the user's npm and uv, so the user's mirrors and credentials apply.
//
// CI installs whatever a pull request has locked, before anyone has reviewed it. So these invariants hold:
//   - None of a package's code runs. Only registry tarballs and wheels are taken, and install scripts are off.
//   - npm and uv never read a file of the project. They start in an empty folder, and are given a lock that this
//     package has written from the names, versions and hashes in the committed one.
//   - What is installed depends on the committed lock and on the platform, and on nothing else of the machine.
//   - Files are installed under a temporary name, and appear by one rename.
//
// An error that the user can act on is a [*composition.Problem].
package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/composition"
)

// A Server is an MCP server that [Create] has installed.
type Server struct {
	// Spec is the package, with its exact version.
	Spec
	// SemVer is the version in the form that a manifest needs, which a version from PyPI may not have.
	SemVer      string
	Description string
	// Command starts the server. Its paths are relative to the server's folder, as a manifest's are.
	Command []string
	// Notes are for the user. They tell of install scripts that were not run, for example.
	Notes []string
}

// A packageManager does what differs between npm and PyPI.
type packageManager interface {
	// newest returns the version of spec's package that create would choose.
	newest(ctx context.Context, spec Spec) (string, error)
	// create fills the empty folder dir with a server's dependency lock and its installed files.
	create(ctx context.Context, dir string, spec Spec) (Server, error)
	// readLock reads the dependency lock that create wrote in dir.
	readLock(dir string, spec Spec) (dependencyLock, error)
}

var managers = map[Registry]packageManager{NPM: npm{}, PyPI: uv{}}

// Create makes the folder dir, and installs the newest version that spec allows in it. dir must be missing or empty.
// The folder gets everything but a manifest, and may be renamed afterwards. If Create fails, it leaves nothing.
func Create(ctx context.Context, dir string, spec Spec) (Server, error) {
	if err := spec.check(); err != nil {
		return Server{}, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Server{}, err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return Server{}, occupied(dir)
	}
	stage, err := newStageNear(ctx, dir)
	if err != nil {
		return Server{}, err
	}
	defer stage.remove()
	server, err := fill(ctx, stage.files, spec)
	if err != nil {
		return Server{}, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return Server{}, err
	}
	_ = os.Remove(dir) // This removes only an empty folder, and the rename reports any other.
	err = os.Rename(stage.files, dir)
	if errors.Is(err, fs.ErrExist) {
		return Server{}, occupied(dir)
	}
	return server, err
}

func occupied(dir string) error {
	return problem(dir+" is not empty", "Choose another id, or remove the folder.")
}

// fill installs a server in the empty folder dir, with the files that let a clone install it again.
func fill(ctx context.Context, dir string, spec Spec) (Server, error) {
	server, err := managers[spec.Registry].create(ctx, dir, spec)
	if err != nil {
		return Server{}, err
	}
	if err := writeRecord(dir, server.Spec); err != nil {
		return Server{}, err
	}
	lock, err := managers[spec.Registry].readLock(dir, server.Spec)
	if err != nil {
		return Server{}, err
	}
	if err := writeStamp(ctx, filepath.Join(dir, lock.folder()), lock); err != nil {
		return Server{}, err
	}
	// The first line takes back the project's own rules, which may ignore a lock or any JSON file.
	ignore := fmt.Sprintf("!/*\n/%s/\n/.npmrc\n.DS_Store\n__pycache__/\n", lock.folder())
	return server, errors.Join(
		writeFile(dir, ".gitignore", ignore),
		writeFile(dir, ".gitattributes", "# These files are pinned by hash, so git must not change their line endings.\n* -text\n"))
}

// Newest returns the newest version of spec's package that spec.Version allows. An empty Version allows any release.
func Newest(ctx context.Context, spec Spec) (string, error) {
	if err := spec.check(); err != nil {
		return "", err
	}
	return managers[spec.Registry].newest(ctx, spec)
}

// MadeFor returns the package that [Create] made the folder dir for, with the version that its dependency lock
// names now. The error for any other folder matches [fs.ErrNotExist].
func MadeFor(dir string) (Spec, error) {
	spec, err := readRecord(dir)
	if err != nil {
		return Spec{}, err
	}
	lock, err := managers[spec.Registry].readLock(dir, spec)
	if err != nil {
		return Spec{}, problem(err.Error())
	}
	spec.Version = lock.version(spec.Name)
	if spec.Version == "" {
		return Spec{}, problem(fmt.Sprintf("the dependency lock in %s does not name %s", dir, spec.Name), restoreLock)
	}
	return spec, nil
}

const restoreLock = "Restore the file from version control, or remove the package and add it again."

func problem(message string, diagnostics ...string) *composition.Problem {
	return &composition.Problem{Message: message, Diagnostics: diagnostics}
}

func writeFile(dir, name, content string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666)
}
