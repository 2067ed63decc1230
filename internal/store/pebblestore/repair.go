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

// A repair must not make things worse, at whatever point it is interrupted. So it never writes to the damaged
// files, and no process ever sees a half-built database. The steps are:
//
//  1. Take the store's lock, and make sure that no process has a session open.
//  2. Build a new database in workFolder, and let the caller's [Mender] correct its records.
//  3. Rename the damaged database to replacedFolder, and the new one into its place.
//  4. Rename replacedFolder to keptPrefix and the time, where the damaged database stays.
//
// Between the two renames of step 3 there is no database. The presence of replacedFolder then keeps every
// process from starting an empty one, and the next repair moves the damaged database back.
const (
	workFolder     = "repair"
	replacedFolder = "replaced"
	keptPrefix     = "damaged-"
)

// A Repaired says what [Repair] found and did. It is the zero value if there was no damage.
type Repaired struct {
	Damage []store.Damage
	Loss   store.Loss
	// Copy is the folder to which the damaged database was moved, unchanged.
	Copy string
}

// A Mender makes the records of a rebuilt store consistent with each other again, before any other process
// can see them. Mend must not use rebuilt after it returns.
type Mender interface {
	Mend(ctx context.Context, rebuilt store.Store, loss store.Loss) error
}

// Repair replaces the damaged store in a state folder with a new one that holds all that can still be read.
// Repair refuses while any process, this one included, is using the folder. It does nothing to an undamaged
// store.
func Repair(ctx context.Context, stateDir string, opts Options, mender Mender) (Repaired, error) {
	opts.Detach = false // No other process may use the new database while it is being built.
	db, err := Open(stateDir, opts)
	if err != nil {
		return Repaired{}, err
	}
	defer db.Close() // This DB never makes a request, so it never takes the store's lock.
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

// lockAll takes the store's lock, and fails if any other lock in the state folder has an owner. The store's
// lock alone is not enough: a process that cannot open the damaged database does not have that lock, yet it
// would later continue its sessions from events that the new database lacks.
func (db *DB) lockAll(stateDir string) (unlock func(), err error) {
	unlock, lockErr := statedir.Lock(db.dir, lockName)
	// If both a session's lock and the store's lock are taken, the error names the session's process. That is the
	// one to end, since the background process that holds the store exits when its clients do.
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

// resumeRepair deals with an earlier repair that was interrupted. If that repair left no database in place,
// resumeRepair moves the damaged one back. Otherwise it finishes the repair.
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

// hasFolder reports whether the store's folder has an entry called name. If that cannot be found out, the
// answer is true.
func (db *DB) hasFolder(name string) bool { return exists(db.opts.FS, filepath.Join(db.dir, name)) }

func exists(files vfs.FS, path string) bool {
	_, err := files.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// isNew reports whether the store has never had a database: none exists, and no repair has moved one away.
// isNew looks for the database twice, because a repair may put one back between the first two looks.
func (db *DB) isNew() bool {
	return !exists(db.opts.FS, db.dataDir()) && !db.hasFolder(replacedFolder) && !exists(db.opts.FS, db.dataDir())
}

// midRepair reports whether a repair has moved the database in dir away, and has
// not yet put another in its place.
func midRepair(files vfs.FS, dir string) bool {
	return !exists(files, dir) && exists(files, files.PathJoin(files.PathDir(dir), replacedFolder))
}
