package pebblestore

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

// A fuse is the file system that pebble sees. It hides failed writes, which
// pebble does not survive: it exits on a failed commit or manifest, panics with
// its locks in disarray on a failed change of log, and retries a failed flush
// for ever, even inside Open. What pebble does survive is a crash, so the first
// failure blows the fuse, and is made to look like one.
//
//   - Once the fuse has blown, no name, log or manifest on the disk changes. The
//     next opening recovers from them as it would after a crash.
//   - New files then live in memory, so pebble can finish its work and close.
//   - Only a table that is being written reports its failure, because pebble
//     would read it back. Its second attempt succeeds, in memory.
//   - Pebble's word on a commit means nothing. The outcome is what settle says.
type fuse struct {
	vfs.FS
	memory *vfs.MemFS
	logger hclog.Logger
	cause  atomic.Pointer[error]

	// logMu guards the fields below and those of every logFile.
	logMu sync.Mutex
	log   *logFile // the open write-ahead log
	// logLost is set once anything meant for a log has missed the disk.
	logLost bool
}

func newFuse(disk vfs.FS, logger hclog.Logger) *fuse {
	return &fuse{FS: disk, memory: vfs.NewMem(), logger: logger}
}

// err returns what blew the fuse, or nil.
func (f *fuse) err() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (f *fuse) blow(cause error) {
	if f.cause.CompareAndSwap(nil, &cause) {
		f.logger.Debug("the store cannot write, and will reopen", "error", cause)
	}
}

// try makes a change to the disk unless the fuse has blown, and says if it did.
func (f *fuse) try(change func() error) bool {
	if f.err() != nil {
		return false
	}
	err := change()
	if err != nil {
		f.blow(err)
	}
	return err == nil
}

// settle decides the commit that pebble has just made: it has succeeded if all
// of the log has reached the kernel or, with sync, the disk, and the mark has
// then been moved on to the commit.
func (f *fuse) settle(sync bool, mark vfs.File, at progress) error {
	f.logMu.Lock()
	defer f.logMu.Unlock()
	if f.log != nil && sync {
		f.log.flush()
	}
	if f.logLost {
		return f.err()
	}
	// A fuse that blew after the log was written does not keep the mark from following it.
	if err := writeMark(mark, at); err != nil {
		f.blow(err)
		if f.log != nil {
			f.log.lose()
		}
		return err
	}
	if f.log != nil {
		f.log.settled = f.log.written
	}
	return nil
}

func (f *fuse) Unwrap() vfs.FS { return f.FS }

func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *fuse) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f *fuse) create(name string, onDisk func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	created := f.try(func() (err error) {
		file, err = onDisk()
		return err
	})
	if !created {
		var err error
		file, err = f.memory.Create(inMemory(name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case strings.HasSuffix(name, logSuffix): // in memory too: a write to it is a lost commit
		f.logMu.Lock()
		defer f.logMu.Unlock()
		f.log = &logFile{quietFile: quietFile{file, f}}
		return f.log, nil
	case !created:
		return file, nil
	case strings.HasSuffix(name, tableSuffix):
		return &tableFile{File: file, fuse: f, name: name}, nil
	}
	return quietFile{file, f}, nil
}

func (f *fuse) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	if f.err() != nil {
		if file, err := f.memory.Open(inMemory(name)); err == nil {
			return file, nil
		}
	}
	if strings.HasSuffix(name, tableSuffix) {
		return openTable(f.FS, name, opts...)
	}
	return f.FS.Open(name, opts...)
}

func (f *fuse) Stat(name string) (vfs.FileInfo, error) {
	if f.err() != nil {
		if info, err := f.memory.Stat(inMemory(name)); err == nil {
			return info, nil
		}
	}
	return f.FS.Stat(name)
}

func (f *fuse) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return quietFile{dir, f}, nil
}

func (f *fuse) Rename(old, name string) error {
	if !f.try(func() error { return f.FS.Rename(old, name) }) {
		_ = f.memory.Rename(inMemory(old), inMemory(name)) // fails for a file on the disk
	}
	return nil
}

// Remove passes a failure on: pebble leaves the file to its next opening.
func (f *fuse) Remove(name string) error {
	if f.err() == nil {
		return f.FS.Remove(name)
	}
	_ = f.memory.Remove(inMemory(name)) // fails for a file on the disk
	return nil
}

// inMemory drops the folder, whose syntax depends on the system. There is only one.
func inMemory(name string) string { return name[strings.LastIndexAny(name, `/\`)+1:] }
