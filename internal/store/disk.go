package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

// The format is in the name of an empty file beside pebble's. That cannot be
// torn, and can be read without opening, and so changing, a newer database.
const (
	formatVersion = 1
	formatPrefix  = "frockhost-format."
)

// disk is one opening of the database. Once its fuse has blown it still
// answers reads, and takes no more commits.
type disk struct {
	db   *pebble.DB
	fuse *fuse
}

func openDisk(dir string, opts Options) (*disk, error) {
	marked, err := checkFormat(opts.FS, dir)
	if err != nil {
		return nil, err
	}
	fuse := newFuse(opts.FS, opts.Logger)
	db, err := pebble.Open(dir, &pebble.Options{
		FS:     fuse,
		Logger: pebbleLogger{opts.Logger, fuse},
		// Fixed, so that a newer pebble does not change the format unasked.
		FormatMajorVersion: pebble.FormatColumnarBlocks,
		// Both are ceilings: memory is taken as it is needed.
		CacheSize:    16 << 20,
		MemTableSize: 4 << 20,
		MaxOpenFiles: 128,
		// Slower reads are better than a commit that waits for a compaction.
		L0StopWritesThreshold: 1000,
		// Give back the space of a deleted prefix even if nothing else is written.
		FlushDelayDeleteRange: 10 * time.Second,
	})
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w: fix that, or move the folder away to start with an empty store", dir, err)
	}
	if !marked {
		syncAncestors(opts.FS, dir)
		if err := markFormat(fuse, dir); err != nil {
			fuse.blow(err)
		}
	}
	return &disk{db: db, fuse: fuse}, nil
}

// commit applies batch and releases it. After an error the database shows
// writes that the disk lacks, and must be discarded unread.
func (d *disk) commit(batch *pebble.Batch, sync bool) error {
	// With NoSync, pebble keeps up to 32 KiB of its log in memory for as long
	// as no more comes. So always ask it to sync, which makes it write; the
	// fuse ignores the fsync that follows, and settle makes the real one.
	err := batch.Commit(pebble.Sync)
	return errors.Join(err, d.fuse.settle(sync), batch.Close())
}

func checkFormat(files vfs.FS, dir string) (marked bool, err error) {
	names, err := files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("open store %q: %w", dir, err)
	}
	for _, name := range names {
		suffix, ok := strings.CutPrefix(name, formatPrefix)
		version, err := strconv.Atoi(suffix)
		if !ok || err != nil {
			continue
		}
		if version > formatVersion {
			return false, fmt.Errorf("store %q has format %d, and this frockhost reads format %d: upgrade frockhost, or choose another folder with --state", dir, version, formatVersion)
		}
		marked = true
	}
	return marked, nil
}

func markFormat(files vfs.FS, dir string) error {
	f, err := files.Create(files.PathJoin(dir, formatPrefix+strconv.Itoa(formatVersion)), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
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
		if folder, err := files.OpenDir(parent); err == nil {
			_ = folder.Sync()
			_ = folder.Close()
		}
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
