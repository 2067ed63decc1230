package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// rereadRemote updates the manifest of a remote server with what the server offers now.
func (u *update) rereadRemote(ctx context.Context) error {
	if u.version != "" {
		return u.leave("a remote server offers only what it runs now")
	}
	// The manifest's address gets the entry's secrets, so it must be the one that has been reviewed.
	declared, err := manifest.Load(u.entry.Dir)
	if err != nil {
		return err
	}
	if declared.Runtime.URL != u.pin.URL {
		return errors.New("its manifest has another address than the lock; review that, then run: frockhost lock")
	}
	staged, err := u.stage("server")
	if err != nil {
		return err
	}
	wrapped, err := u.rewrap(ctx, trial{doc: u.doc, entry: u.entry, dir: staged}, scaffold.Server{})
	if err != nil || wrapped.After.Hash() == u.pin.Manifest {
		return err
	}
	return u.amend(ctx, replacement{u.doc, u.Change, filepath.Join(u.entry.Dir, manifest.FileName), filepath.Join(staged, manifest.FileName)}, staged)
}

// reinstall updates a server from npm or PyPI. installed names the version that its folder has now.
func (u *update) reinstall(ctx context.Context, installed install.Spec) (err error) {
	installed.Earlier = u.entry.Dir
	spec := installed
	spec.Version, err = u.chooseVersion(ctx, installed)
	if err != nil || spec.Version == installed.Version {
		return err
	}
	declared, err := manifest.Load(u.entry.Dir)
	if err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(u.entry.Dir) // A link to the folder stays a link.
	if err != nil {
		return err
	}
	staged, err := u.stage("server")
	if err != nil {
		return err
	}
	u.progress("installing " + spec.String())
	server, err := install.Create(ctx, staged, spec)
	if err != nil {
		return err
	}
	for _, note := range server.Notes {
		u.note(host.Warning{Package: u.pin.ID, Message: note})
	}
	if err := copyUsersFiles(dir, staged); err != nil {
		return err
	}
	return u.wrapAndPin(ctx, replacement{u.doc, u.Change, dir, staged},
		scaffold.Server{Version: server.SemVer, Command: mergedCommand(declared.Runtime.Command, server.Command)})
}

// wrapAndPin writes the manifest of a staged server, and pins it. The server first lists its tools with placeholders
// for its secrets. If it lists others when it is pinned, its tools depend on the secrets, and it is wrapped with them.
func (u *update) wrapAndPin(ctx context.Context, r replacement, server scaffold.Server) error {
	try := func(secrets host.SecretUse) error {
		if _, err := u.rewrap(ctx, trial{doc: u.doc, entry: u.entry, dir: r.staged, secrets: secrets}, server); err != nil {
			return err
		}
		return u.amend(ctx, r, r.staged)
	}
	if u.dryRun && len(u.entry.Grants.SecretNames()) > 0 {
		u.note(host.Warning{Package: u.pin.ID, Message: "a dry run gives it placeholders for its secrets, and with the real ones it may offer other tools"})
	}
	if u.dryRun {
		return try(host.SecretsNever)
	}
	err := try(host.SecretsIfNeeded)
	if dependsOnSecrets(u.entry, err) {
		return try(host.SecretsAtOnce)
	}
	return err
}

// chooseVersion returns the exact version to move to. The package manager orders the versions, since npm and PyPI each
// have rules of their own. A range that begins at a release admits no pre-release in either.
func (u *update) chooseVersion(ctx context.Context, installed install.Spec) (string, error) {
	newest := func(versions string) (string, error) {
		spec := installed
		spec.Version = versions
		return install.Newest(ctx, spec)
	}
	latest, err := newest(cmp.Or(u.version, ">="+installed.Version))
	major := majorOf(installed.Version)
	if err != nil || u.version != "" || !breaks(major, majorOf(latest)) {
		return latest, err
	}
	u.result.Held = latest
	and := map[install.Registry]string{install.NPM: " ", install.PyPI: ","}[installed.Registry]
	return newest(fmt.Sprintf(">=%s%s<%d", installed.Version, and, major+1))
}

func majorOf(version string) (major uint64) {
	_, _ = fmt.Sscanf(version, "%d", &major) // Every version of npm and of PyPI begins with a number.
	return major
}

// mergedCommand returns the command of a new version, with the words that the user has added to the old command. In a
// command that install makes, the last word is the entry point.
func mergedCommand(old, fresh []string) []string {
	entry := fresh[len(fresh)-1]
	i := slices.IndexFunc(old, install.IsEntryPoint)
	switch {
	case i < 0 || slices.Contains(old, entry):
		return old // The user starts the server in a way of their own, or nothing has moved.
	case i > 0 && len(fresh) > 1:
		return slices.Concat(old[:i], []string{entry}, old[i+1:])
	}
	return slices.Concat(fresh, old[i+1:])
}

// copyUsersFiles copies into staged what the user keeps in a server's folder: all that the new installation lacks, and
// git's settings.
func copyUsersFiles(dir, staged string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		name, to := e.Name(), filepath.Join(staged, e.Name())
		if strings.HasPrefix(name, tree.OwnPrefix) || exists(to) && name != ".gitignore" && name != ".gitattributes" {
			continue
		}
		if err := copyAll(filepath.Join(dir, name), to); err != nil {
			return err
		}
	}
	return nil
}
