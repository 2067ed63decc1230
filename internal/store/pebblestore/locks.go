package pebblestore

import (
	"context"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

// Locks returns the state folder's locks. They are the kernel's locks on files, so using them neither opens
// the database nor needs a holder.
func (db *DB) Locks() store.Locks { return fileLocks{stateDir: filepath.Dir(db.dir)} }

type fileLocks struct{ stateDir string }

func (l fileLocks) Lock(_ context.Context, name string) (unlock func(), err error) {
	return statedir.Lock(l.stateDir, name)
}

func (l fileLocks) Held(_ context.Context, name string) (bool, error) {
	return statedir.InUse(l.stateDir, name)
}

func (l fileLocks) Sweep(_ context.Context, dryRun bool) (int, error) {
	return statedir.Sweep(l.stateDir, dryRun)
}
