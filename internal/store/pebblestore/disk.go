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
)

// The format is in the name of an empty file beside pebble's. That cannot be
// torn, and can be read without opening, and so changing, a newer database.
const (
	formatVersion = 2
	formatPrefix  = "frockhost-format."
	// firstMarkedFormat is the first format that must have a mark.
	firstMarkedFormat = 2

	// pebbleFormat is fixed, so that a newer pebble does not change it unasked.
	pebbleFormat = pebble.FormatColumnarBlocks
)

// disk is one opening of the database. Once its fuse has blown it still
// answers reads, and takes no more commits.
type disk struct {
	db   *pebble.DB
	fuse *fuse
	at   progress
	mark vfs.File // nil if the fuse blew during the opening
}

// openDisk refuses a database that has lost commits, since any read of it could
// be wrong. One with a damaged table opens with its fuse blown: a read that
// needs the damaged block fails, and the others are right.
func openDisk(dir string, opts Options) (*disk, error) {
	s, err := takeSurvey(opts.FS, dir)
	if err != nil {
		return nil, err
	}
	if len(s.damage) > 0 {
		return nil, s.damage[0].errorIn(dir)
	}
	if err := s.verifyNoted(context.Background()); err != nil {
		return nil, err
	}

	d := &disk{fuse: newFuse(opts.FS, opts.Logger)}
	settings := pebbleOptions(d.fuse)
	settings.EventListener = &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
		noteDamage(opts.FS, info.Path)
		d.fuse.blow(Damage{opts.FS.PathBase(info.Path), unreadablePart}.errorIn(dir))
	}}
	if len(s.damage) > 0 {
		settings.ReadOnly = true
		d.fuse.blow(s.damage[0].errorIn(dir))
	}
	d.db, err = pebble.Open(dir, settings)
	if err != nil {
		if _, refused := errors.AsType[syscall.Errno](err); refused {
			return nil, explain("open", dir, err)
		}
		return nil, damageOf(err).errorIn(dir)
	}
	d.at, err = readStamp(d.db)
	if err != nil {
		return nil, explain("open", dir, errors.Join(err, d.db.Close()))
	}
	d.fuse.try(func() error { return d.prepare(s) })
	return d, nil
}

func pebbleOptions(fuse *fuse) *pebble.Options {
	return &pebble.Options{
		FS:                 fuse,
		Logger:             pebbleLogger{fuse.logger, fuse},
		FormatMajorVersion: pebbleFormat,
		// Both are ceilings: memory is taken as it is needed.
		CacheSize:    16 << 20,
		MemTableSize: 4 << 20,
		MaxOpenFiles: 128,
		// Slower reads are better than a commit that waits for a compaction.
		L0StopWritesThreshold: 1000,
		// Give back the space of a deleted prefix even if nothing else is written.
		FlushDelayDeleteRange: 10 * time.Second,
	}
}

// prepare gives a database that pebble has just opened its mark and its format,
// in that order, since the format promises a mark.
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
	for _, note := range s.numbered(noteSuffix) { // its table has just been found whole, or is gone
		_ = s.files.Remove(s.files.PathJoin(s.dir, note))
	}
	mark, err := s.files.OpenReadWrite(s.files.PathJoin(s.dir, markName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	d.mark = mark
	d.at.synced = d.at.last // pebble has moved what it replayed into a table
	return writeMark(d.mark, d.at)
}

// newBatch returns the next commit, which holds only its stamp so far. An indexed
// batch can be read.
func (d *disk) newBatch(indexed bool) (*pebble.Batch, error) {
	var batch *pebble.Batch
	if indexed {
		batch = d.db.NewIndexedBatch()
	} else {
		batch = d.db.NewBatch()
	}
	return batch, batch.Set([]byte(stampKey), progress{d.at.last + 1, d.at.synced}.encode(), nil)
}

// commit applies batch and releases it. After an error the database shows
// writes that the disk lacks, and must be discarded unread.
func (d *disk) commit(batch *pebble.Batch, sync bool) error {
	next := progress{d.at.last + 1, d.at.synced}
	if sync {
		next.synced = next.last
	}
	// With NoSync, pebble keeps up to 32 KiB of its log in memory for as long
	// as no more comes. So always ask it to sync, which makes it write; the
	// fuse ignores the fsync that follows, and settle makes the real one.
	err := batch.Commit(pebble.Sync)
	err = errors.Join(err, d.fuse.settle(sync, d.mark, next), batch.Close())
	if err == nil {
		d.at = next
	}
	return err
}

// close syncs the log, so the mark can then say that every commit is on the disk.
func (d *disk) close() error {
	err := d.db.Close()
	if d.mark == nil {
		return err
	}
	if err == nil {
		d.fuse.try(func() error { return writeMark(d.mark, progress{d.at.last, d.at.last}) })
	}
	return errors.Join(err, d.mark.Close())
}

// formatOf returns the highest format that a file's name gives, or 0.
func formatOf(names []string) (format int) {
	for _, name := range names {
		if suffix, ok := strings.CutPrefix(name, formatPrefix); ok {
			version, _ := strconv.Atoi(suffix)
			format = max(format, version)
		}
	}
	return format
}

// raiseFormat makes earlier releases refuse the database. They would take damage
// for the end of its log, and resume the sessions that a repair has closed.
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

// rename returns once the new name would survive a loss of power.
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

// syncAncestors makes the path to a new database durable; pebble does that only
// for folders that it has just made. Errors are ignored, since a folder that we
// cannot read or sync is not one of ours.
func syncAncestors(files vfs.FS, dir string) {
	for parent := files.PathDir(dir); parent != dir; dir, parent = parent, files.PathDir(parent) {
		_ = syncFolder(files, parent)
	}
}

// pebbleLogger keeps pebble off stderr, and from ending the process.
type pebbleLogger struct {
	log  hclog.Logger
	fuse *fuse
}

func (l pebbleLogger) Infof(format string, args ...any) {
	if l.log.IsTrace() {
		l.log.Trace("pebble", "message", fmt.Sprintf(format, args...))
	}
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Debug("pebble", "error", fmt.Sprintf(format, args...))
}

// Fatalf returns. Whatever pebble does next cannot reach the disk.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.fuse.blow(fmt.Errorf(format, args...))
}
