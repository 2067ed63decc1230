package pebblestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

// A repair must not make things worse, whenever it is cut off. It never writes
// to the damaged files, and no process ever sees the new ones half made.
//
//  1. Take the store's lock, and make sure that no process has a session.
//  2. Build a new database in workFolder, and let the caller mend what it holds.
//  3. Rename the damaged database to replacedFolder, and the new one into its place.
//  4. Give the damaged database the name under which it is kept.
//
// Between the renames of step 3 there is no database. replacedFolder then keeps
// every process from starting an empty one, and the next repair moves it back.
const (
	workFolder     = "repair"
	replacedFolder = "replaced"
	keptPrefix     = "damaged-"
)

// A Repaired is what [Repair] found and did. It is zero if there was no damage.
type Repaired struct {
	Damage []Damage
	Loss   store.Loss
	// Copy is the folder that now holds the damaged database, as it was.
	Copy string
}

// A Mender brings the records in a rebuilt store back into agreement, before any
// other process can see them. It must not keep the store.
type Mender interface {
	Mend(ctx context.Context, rebuilt store.Store, loss store.Loss) error
}

// Repair replaces the damaged store in a state folder with one that holds all
// that can still be read. It refuses while any process, this one included, is
// using the folder, and does nothing to a store that is whole.
func Repair(ctx context.Context, stateDir string, opts Options, mender Mender) (Repaired, error) {
	opts.Detach = false // the new database is this process's alone
	db, err := Open(stateDir, opts)
	if err != nil {
		return Repaired{}, err
	}
	defer db.Close() // it makes no request, so it holds nothing
	if !db.hasFolder(replacedFolder) {
		damage, err := db.Check(ctx)
		if err != nil || len(damage) == 0 {
			return Repaired{}, err
		}
	}
	unlock, err := db.lockAll(stateDir)
	if err != nil {
		return Repaired{}, err
	}
	defer unlock()

	if err := db.resumeRepair(); err != nil {
		return Repaired{}, explain("repair", db.dataDir(), err)
	}
	s, err := db.check(ctx)
	if err != nil || len(s.damage) == 0 {
		return Repaired{}, err
	}
	done, err := db.rebuild(ctx, s, mender)
	if err != nil && ctx.Err() == nil {
		err = explain("repair", db.dataDir(), err)
	}
	return done, err
}

// lockAll keeps other processes from the database. One that cannot open it holds
// no lock of the store's, but it would go on with its sessions from events that
// the new database lacks. So no other lock in the state folder may have an owner.
func (db *DB) lockAll(stateDir string) (unlock func(), err error) {
	unlock, lockErr := statedir.Lock(db.dir, lockName)
	// A session's owner is named first, since the holder may only be serving it.
	err = cmp.Or(statedir.Idle(stateDir), lockErr)
	if err == nil {
		return unlock, nil
	}
	if lockErr == nil {
		unlock()
	}
	if held, ok := errors.AsType[*statedir.HeldError](err); ok {
		return nil, fmt.Errorf("store %q is %w: end every frockhost that uses this state folder, then repair it", db.dir, held)
	}
	return nil, err
}

func (db *DB) rebuild(ctx context.Context, s *survey, mender Mender) (done Repaired, err error) {
	files, work := db.opts.FS, filepath.Join(db.dir, workFolder)
	if err := files.RemoveAll(work); err != nil {
		return done, err
	}
	defer files.RemoveAll(work) //nolint:errcheck // The next repair removes what is left.
	fresh, err := Open(work, db.opts)
	if err != nil {
		return done, err
	}
	defer fresh.Close()
	loss, err := s.salvage(ctx, filepath.Join(work, "sorted"), fresh.dataDir(), db.opts)
	if err != nil {
		return done, err
	}
	if err := mender.Mend(ctx, fresh, loss); err != nil {
		return done, err
	}
	if err := errors.Join(fresh.Apply(ctx, store.Batch{Sync: true}), fresh.Close()); err != nil {
		return done, err
	}

	if err := rename(files, db.dataDir(), filepath.Join(db.dir, replacedFolder)); err != nil {
		return done, err
	}
	if err := rename(files, fresh.dataDir(), db.dataDir()); err != nil {
		return done, err
	}
	kept, err := db.keepReplaced()
	return Repaired{Damage: s.damage, Loss: loss, Copy: kept}, err
}

// resumeRepair undoes a repair that was cut off with no database in place, and
// finishes one that was cut off later.
func (db *DB) resumeRepair() error {
	if !db.hasFolder(replacedFolder) {
		return nil
	}
	if !db.hasFolder(filepath.Base(db.dataDir())) {
		return rename(db.opts.FS, filepath.Join(db.dir, replacedFolder), db.dataDir())
	}
	_, err := db.keepReplaced()
	return err
}

func (db *DB) keepReplaced() (kept string, _ error) {
	kept = filepath.Join(db.dir, keptPrefix+time.Now().UTC().Format("20060102T150405.000Z"))
	return kept, rename(db.opts.FS, filepath.Join(db.dir, replacedFolder), kept)
}

// hasFolder reports false only if the store's folder certainly has no such entry.
func (db *DB) hasFolder(name string) bool { return exists(db.opts.FS, filepath.Join(db.dir, name)) }

func exists(files vfs.FS, path string) bool {
	_, err := files.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// isNew reports whether there is no database, and none was moved away for a repair.
// It looks twice for the database, since a repair may put one back meanwhile.
func (db *DB) isNew() bool {
	return !exists(db.opts.FS, db.dataDir()) && !db.hasFolder(replacedFolder) && !exists(db.opts.FS, db.dataDir())
}

// midRepair reports whether a repair has moved the database in dir away, and has
// not yet put another in its place.
func midRepair(files vfs.FS, dir string) bool {
	return !exists(files, dir) && exists(files, files.PathJoin(files.PathDir(dir), replacedFolder))
}
