package state

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/builtin"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
	"github.com/frockhost/frockhost/manifest"
)

// ProjectRequest returns the request that finds the data of a composition in the state folder dir. lock may be nil.
func ProjectRequest(dir string, file *composition.File, lock *composition.Lock) project.Request {
	return project.Request{
		StateDir: dir, File: file, Lock: lock,
		Earlier:     func(ctx context.Context) (project.Earlier, error) { return readEarlier(ctx, dir) },
		Generations: func(folder string) []manifest.Digest { return generationsIn(folder, dir, file, lock) },
	}
}

// readEarlier returns what the database says about whose data it holds, for a folder that has no index of owners.
func readEarlier(ctx context.Context, dir string) (project.Earlier, error) {
	earlier := project.Earlier{Last: map[string]project.LastRun{}}
	if _, err := os.Stat(filepath.Join(dir, "store")); errors.Is(err, fs.ErrNotExist) {
		return earlier, nil // Opening the database would create it.
	}
	db, err := pebblestore.Open(dir, pebblestore.Options{})
	if err != nil {
		return earlier, err
	}
	defer db.Close() // Nothing is written, so closing can lose nothing.
	for e, err := range store.All(ctx, db, store.Range{Prefix: headPrefix}) {
		if err != nil {
			return earlier, err
		}
		at, err := decode[head](e.Key, e.Value)
		if err != nil {
			return earlier, err
		}
		earlier.Last[strings.TrimPrefix(e.Key, headPrefix)] = project.LastRun{Generation: at.Active, Pins: at.Good}
	}
	earlier.Stores, err = binding.StoreOwners(ctx, db)
	return earlier, err
}

// generationsIn returns the ids that the composition's generation would have if its file were in folder. It
// returns none if anything cannot be read, since that proves nothing about where the composition has been.
func generationsIn(folder, stateDir string, file *composition.File, lock *composition.Lock) []manifest.Digest {
	data, err := os.ReadFile(file.Path())
	if err != nil {
		return nil
	}
	moved, err := composition.Parse(filepath.Join(folder, filepath.Base(file.Path())), data)
	if err != nil {
		return nil
	}
	code, err := storedCode(lock, stateDir)
	if err != nil {
		return nil
	}
	return []manifest.Digest{moved.FirstReleaseID(code), moved.Plan(code).ID}
}

// storedCode returns the code that lock pins, as far as the state folder has it. It builds nothing.
func storedCode(lock *composition.Lock, stateDir string) (code []composition.Code, _ error) {
	stored, err := OpenBlobs(stateDir)
	if err != nil {
		return nil, err
	}
	builtins, err := builtin.Load()
	if err != nil {
		return nil, err
	}
	for _, pin := range lock.Packages {
		c := composition.Code{Source: pin.Source, Artifact: pin.Artifact(runtime.GOOS + "/" + runtime.GOARCH)}
		if len(pin.Artifacts) == 0 && pin.URL == "" {
			c.Manifest = builtins.Manifests[pin.ID]
		} else if data, err := stored.Read(pin.Manifest); err == nil {
			c.Manifest, _ = manifest.Parse(pin.Source, data) // A plan counts code that has no manifest as unresolved.
		}
		code = append(code, c)
	}
	return code, nil
}
