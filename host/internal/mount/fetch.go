package mount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// A FetchedPackage is a package whose pinned code is on this machine.
type FetchedPackage struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Source  string `json:"source"`
}

// Fetch stores the code that a trial's lock pins for each package of its composition. It runs none of it.
func (e *Environment) Fetch(ctx context.Context) ([]FetchedPackage, error) {
	members, pins := e.opened.Members(), loadLock(e.opened)
	packages, failures := make([]FetchedPackage, len(members)), make([]failure.List, len(members))
	inParallel(len(members), func(i int) {
		pin, err := pins.find(members[i])
		if err == nil {
			err = e.packer.Fetch(ctx, members[i], pin)
		}
		packages[i] = FetchedPackage{ID: pin.ID, Version: pin.Version, Source: members[i].Source}
		if err != nil {
			failures[i] = failure.Subject{ID: pin.ID, Version: pin.Version, Source: members[i].Source}.FailedWith(failure.Resolve, err)
		}
	})
	if err := errorOf(ctx, slices.Concat(failures...)); err != nil {
		return nil, err
	}
	return packages, nil
}

// errorOf returns failures, which may be empty, as an error. If ctx has ended, that is taken for their cause.
func errorOf(ctx context.Context, failures failure.List) error {
	switch {
	case len(failures) == 0:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return &failure.MountError{Failures: failures}
}

// A StoredPackage is pinned code as a state folder holds it.
type StoredPackage struct {
	Manifest *manifest.Manifest
	// Dir is the folder that a wrapped server runs from. It is empty for any other package.
	Dir string
}

// Stored returns what the state folder holds of pin. It fetches and builds nothing, and makes no state folder.
func Stored(stateDir string, pin composition.Pin) (*StoredPackage, error) {
	if _, err := os.Stat(stateDir); err != nil {
		return nil, err
	}
	store, err := state.OpenBlobs(stateDir)
	if err != nil {
		return nil, err
	}
	data, err := store.Read(pin.Manifest)
	if err != nil {
		return nil, err
	}
	p := new(StoredPackage)
	p.Manifest, err = manifest.Parse("stored manifest "+pin.Manifest.Short(), data)
	if err != nil || p.Manifest.Runtime.IsRemote() {
		return p, err
	}
	artifact := pin.Artifact(runtime.GOOS + "/" + runtime.GOARCH)
	if p.Manifest.Runtime.Kind != manifest.RuntimeMCP {
		return p, store.Check(artifact)
	}
	p.Dir, err = tree.Materialize(store, filepath.Join(stateDir, tree.Folder), artifact)
	return p, err
}

// filesOf returns the folder that holds the files of a member's server, or "" if there is none.
func (e *Environment) filesOf(member composition.Member, code composition.Code) string {
	if !member.IsFetched() || code.Manifest.Runtime.Command == nil {
		return member.Dir
	}
	dir, _ := tree.Materialize(e.packer.Blobs, filepath.Join(e.StateDir, tree.Folder), code.Artifact) // The mount reports a failure.
	return dir
}

// FindRemote returns the remote server with this id in a trial's composition. Packages whose manifests cannot be had
// do not stand in the way, and are named only if there is no such server.
func (e *Environment) FindRemote(ctx context.Context, id string) (composition.Package, error) {
	var ids []string
	var unknown []error
	lock := loadLock(e.opened).lock
	for _, member := range e.opened.Members() {
		switch m, err := e.remoteManifest(ctx, member, lock); {
		case err != nil:
			unknown = append(unknown, err)
		case m == nil:
		case m.ID == id:
			return composition.Package{Member: member, Manifest: m}, nil
		default:
			ids = append(ids, m.ID)
		}
	}
	absent := fmt.Errorf("%s lists no remote server whose manifest has the id %q%s", filepath.Base(e.opened.Path()), id, suggest.Hint(id, ids))
	return composition.Package{}, errors.Join(absent, errors.Join(unknown...))
}

// remoteManifest returns a member's manifest, or nil if the member is not a remote server. A fetched package need not
// be pinned yet, since a server that wants a login cannot be locked before it.
func (e *Environment) remoteManifest(ctx context.Context, member composition.Member, lock *composition.Lock) (*manifest.Manifest, error) {
	var code composition.Code
	var err error
	switch pin, pinned := lock.Find(member.Source); {
	case member.Kind == composition.FolderSource:
		code.Manifest, err = manifest.Load(member.Dir)
	case !member.IsFetched():
	case !pinned || pin.Origin.Ref != member.Ref:
		_, code, err = e.packer.Pin(ctx, member, nil)
	case pin.URL != "":
		code, err = e.packer.FromLock(ctx, member, pin)
	}
	if err != nil || code.Manifest == nil || !code.Manifest.Runtime.IsRemote() {
		return nil, err
	}
	return code.Manifest, nil
}
