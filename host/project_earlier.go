package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/history"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/manifest"
)

// readEarlier returns what the database says of whose data it holds.
func readEarlier(ctx context.Context, stateDir string) (project.Earlier, error) {
	earlier := project.Earlier{Last: map[string]project.LastRun{}}
	if _, err := os.Stat(filepath.Join(stateDir, "store")); errors.Is(err, fs.ErrNotExist) {
		return earlier, nil // asking would make a database
	}
	db, err := pebblestore.Open(stateDir, pebblestore.Options{})
	if err != nil {
		return earlier, err
	}
	defer db.Close() // nothing was written
	good, err := history.AllGood(ctx, db)
	if err != nil {
		return earlier, err
	}
	for name, c := range good {
		earlier.Last[name] = project.LastRun{Generation: c.ID, Pins: c.Pins}
	}
	earlier.Stores, err = binding.StoreOwners(ctx, db)
	return earlier, err
}

// generationsIn answers [project.Request.Generations]. What cannot be read proves nothing, so it has no id.
func generationsIn(dir string, r project.Request) []manifest.Digest {
	data, err := os.ReadFile(r.File.Path())
	if err != nil {
		return nil
	}
	file, err := composition.Parse(filepath.Join(dir, filepath.Base(r.File.Path())), data)
	if err != nil {
		return nil
	}
	code, err := storedCode(r.Lock, r.StateDir)
	if err != nil {
		return nil
	}
	return []manifest.Digest{file.FirstReleaseID(code), file.Plan(code).ID}
}

// storedCode returns the code that lock pins, as far as the state folder has it. It builds nothing.
func storedCode(lock *composition.Lock, stateDir string) (code []composition.Code, _ error) {
	stored, err := blobs.Open(filepath.Join(stateDir, "blobs"))
	if err != nil {
		return nil, err
	}
	builtins, err := loadBuiltins()
	if err != nil {
		return nil, err
	}
	for _, pin := range lock.Packages {
		c := composition.Code{Source: pin.Source, Artifact: pin.Artifact(runtime.GOOS + "/" + runtime.GOARCH)}
		if len(pin.Artifacts) == 0 {
			c.Manifest = builtins.manifests[pin.ID]
		} else if data, err := stored.Read(pin.Manifest); err == nil {
			c.Manifest, _ = manifest.Parse(pin.Source, data) // a plan counts code with no manifest as unresolved
		}
		code = append(code, c)
	}
	return code, nil
}
