package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/store"
)

// The store's format version is in the name of an empty file beside pebble's files. A name cannot be half
// written, and it can be read without opening a newer database, which would change that database.
const (
	formatVersion = 2
	formatPrefix  = "frockhost-format."
	// firstMarkedFormat is the first format version in which a missing high-water mark counts as damage.
	firstMarkedFormat = 2

	// pebbleFormat is fixed, so that upgrading pebble does not change the format of users' files.
	pebbleFormat = pebble.FormatColumnarBlocks
)

// A disk is the pebble database from one opening to its closing. After a write has failed, a disk still
// answers reads but takes no more commits.
type disk struct {
	db    *pebble.DB
	guard *guardFS
	at    progress
	mark  vfs.File // mark is the high-water mark's file. It is nil if a write failed during the opening.
}

// openDisk opens the database in dir. It refuses a database that has lost commits, since any read could then
// be wrong. A database with a damaged table opens for reading only: a read that needs the damaged block
// fails, and other reads are right.
func openDisk(dir string, opts Options) (*disk, error) {
	s, err := takeSurvey(opts.FS, dir)
	if err != nil {
		return nil, err
	}
	if len(s.damage) > 0 {
		return nil, damageError(s.damage[0], dir)
	}
	if err := s.verifyNoted(context.Background()); err != nil {
		return nil, err
	}

	d := &disk{guard: newGuardFS(opts.FS, opts.Logger)}
	settings := pebbleOptions(d.guard)
	settings.EventListener = &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
		noteDamage(opts.FS, info.Path)
		d.guard.fail(damageError(store.Damage{File: opts.FS.PathBase(info.Path), Problem: unreadablePart}, dir))
	}}
	if len(s.damage) > 0 {
		settings.ReadOnly = true
		d.guard.fail(damageError(s.damage[0], dir))
	}
	d.db, err = pebble.Open(dir, settings)
	if err != nil {
		if _, refused := errors.AsType[syscall.Errno](err); refused {
			return nil, explain("open", dir, err)
		}
		return nil, damageError(damageOf(err), dir)
	}
	d.at, err = readStamp(d.db)
	if err != nil {
		return nil, explain("open", dir, errors.Join(err, d.db.Close()))
	}
	d.guard.try(func() error { return d.prepare(s) })
	return d, nil
}

func pebbleOptions(guard *guardFS) *pebble.Options {
	return &pebble.Options{
		FS:                 guard,
		Logger:             pebbleLogger{guard.logger, guard},
		FormatMajorVersion: pebbleFormat,
		// The sizes of the cache and the memtable are upper limits: pebble takes memory as it needs it.
		CacheSize:    16 << 20,
		MemTableSize: 4 << 20,
		MaxOpenFiles: 128,
		// Pebble stalls commits while level 0 is this deep in uncompacted tables. The number is high because slower
		// reads are better than a commit that waits for a compaction.
		L0StopWritesThreshold: 1000,
		// The delayed flush gives back the disk space of a deleted prefix even if nothing else is written.
		FlushDelayDeleteRange: 10 * time.Second,
	}
}

// prepare makes a database that pebble has just opened ready for commits. It creates the high-water mark
// before it raises the format version, because in the new format a missing mark counts as damage.
func (d *disk) prepare(s *survey) (err error) {
	if s.format == 0 {
		syncAncestors(s.files, s.dir)
	}
	if !s.marked {
		if err := createMark(s.files, s.dir); err != nil {
			return err
		}
	}
	if s.format < formatVersion {
		if err := raiseFormat(s.files, s.dir, s.format); err != nil {
			return err
		}
	}
	// The files that flag a table as damaged are out of date: each such table has just been verified, or is gone.
	for _, note := range s.numbered(noteSuffix) {
		_ = s.files.Remove(s.files.PathJoin(s.dir, note))
	}
	mark, err := s.files.OpenReadWrite(s.files.PathJoin(s.dir, markName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	d.mark = mark
	d.at.synced = d.at.last // On opening, pebble flushed the log that it replayed, so every commit is on the disk.
	return writeMark(d.mark, d.at)
}

// newBatch returns the pebble batch for the next commit, with the commit's number already written to it. Only
// an indexed batch can be read before it is committed.
func (d *disk) newBatch(indexed bool) (*pebble.Batch, error) {
	var batch *pebble.Batch
	if indexed {
		batch = d.db.NewIndexedBatch()
	} else {
		batch = d.db.NewBatch()
	}
	return batch, batch.Set([]byte(stampKey), progress{d.at.last + 1, d.at.synced}.encode(), nil)
}

// commit applies batch and releases it. After an error, pebble's memory holds writes that the disk lacks, so
// the caller must close the database before anything reads it.
func (d *disk) commit(batch *pebble.Batch, sync bool) error {
	next := progress{d.at.last + 1, d.at.synced}
	if sync {
		next.synced = next.last
	}
	// With NoSync, pebble keeps up to 32 KiB of its log in memory until more is written. So the commit always
	// asks for Sync, which makes pebble write the log out. The guardFS ignores pebble's fsync, and confirm
	// makes a real one only if the caller wants it.
	err := batch.Commit(pebble.Sync)
	err = errors.Join(err, d.guard.confirm(sync, d.mark, next), batch.Close())
	if err == nil {
		d.at = next
	}
	return err
}

// close closes the database, which syncs pebble's log, and then records in the high-water mark that every
// commit is on the disk.
func (d *disk) close() error {
	err := d.db.Close()
	if d.mark == nil {
		return err
	}
	if err == nil {
		d.guard.try(func() error { return writeMark(d.mark, progress{d.at.last, d.at.last}) })
	}
	return errors.Join(err, d.mark.Close())
}

// formatOf returns the highest store format version that any of the file names gives, or 0 if none gives one.
func formatOf(names []string) (format int) {
	for _, name := range names {
		if suffix, ok := strings.CutPrefix(name, formatPrefix); ok {
			version, _ := strconv.Atoi(suffix)
			format = max(format, version)
		}
	}
	return format
}

// raiseFormat records the current format version, which makes earlier releases refuse the database. Those
// releases would mistake damage for the end of the log, and would resume sessions that a repair has closed.
func raiseFormat(files vfs.FS, dir string, from int) error {
	path := func(format int) string { return files.PathJoin(dir, formatPrefix+strconv.Itoa(format)) }
	if from > 0 {
		return rename(files, path(from), path(formatVersion))
	}
	f, err := files.Create(path(formatVersion), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), syncFolder(files, dir))
}

// rename renames a file or folder, and returns once the new name would survive a loss of power.
func rename(files vfs.FS, from, to string) error {
	if err := files.Rename(from, to); err != nil {
		return err
	}
	return syncFolder(files, files.PathDir(to))
}

func syncFolder(files vfs.FS, dir string) error {
	folder, err := files.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// syncAncestors syncs every folder above a new database, so that the path to it survives a loss of power.
// Pebble syncs only the folders that it made itself. Errors are ignored, because a folder that cannot be read
// or synced is not one that frockhost has just made.
func syncAncestors(files vfs.FS, dir string) {
	for parent := files.PathDir(dir); parent != dir; dir, parent = parent, files.PathDir(parent) {
		_ = syncFolder(files, parent)
	}
}

// A pebbleLogger keeps pebble from writing to stderr and from ending the process.
type pebbleLogger struct {
	log   hclog.Logger
	guard *guardFS
}

func (l pebbleLogger) Infof(format string, args ...any) {
	if l.log.IsTrace() {
		l.log.Trace("pebble", "message", fmt.Sprintf(format, args...))
	}
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Debug("pebble", "error", fmt.Sprintf(format, args...))
}

// Fatalf returns, although pebble expects it to exit. That is safe because Fatalf first stops all further
// writes to the disk.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.guard.fail(fmt.Errorf(format, args...))
}
