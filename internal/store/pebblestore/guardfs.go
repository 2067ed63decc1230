package pebblestore

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

// A guardFS is the file system that pebble sees. It hides failed writes, which pebble does not survive:
// pebble exits on a failed commit or manifest write, panics on a failed switch to a new log, and retries a
// failed flush for ever, even inside Open. Pebble does survive a crash, so a guardFS makes the first failure
// look like one. The invariants are:
//
//   - After the first failure, no file name, log or manifest on the disk changes. The next opening recovers
//     from those files as it would after a crash.
//   - New files then live in memory, so that pebble can finish its work and close.
//   - Only a table that is being written reports its failure to pebble, because pebble would otherwise read
//     the table back. Pebble's second attempt succeeds, in memory.
//   - Pebble therefore reports success for commits that failed. Only [guardFS.confirm] knows the outcome.
type guardFS struct {
	vfs.FS
	memory *vfs.MemFS
	logger hclog.Logger
	cause  atomic.Pointer[error]

	// logMu guards the fields below and those of every logFile.
	logMu sync.Mutex
	log   *logFile // log is the write-ahead log that pebble has open, if any.
	// logLost is set once a write or a sync of a write-ahead log has failed to reach the disk.
	logLost bool
}

func newGuardFS(disk vfs.FS, logger hclog.Logger) *guardFS {
	return &guardFS{FS: disk, memory: vfs.NewMem(), logger: logger}
}

// err returns the failure that stopped writes to the disk, or nil if there has been none.
func (f *guardFS) err() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (f *guardFS) fail(cause error) {
	if f.cause.CompareAndSwap(nil, &cause) {
		f.logger.Debug("the store cannot write, and will reopen", "error", cause)
	}
}

// try runs change unless an earlier failure has stopped writes to the disk, and reports whether change ran
// and succeeded. An error from change stops all later writes.
func (f *guardFS) try(change func() error) bool {
	if f.err() != nil {
		return false
	}
	err := change()
	if err != nil {
		f.fail(err)
	}
	return err == nil
}

// confirm returns the true outcome of the commit that pebble has just made. The commit has succeeded if the
// whole log has reached the kernel (or the disk, with sync) and the high-water mark has been advanced to at.
func (f *guardFS) confirm(sync bool, mark vfs.File, at progress) error {
	f.logMu.Lock()
	defer f.logMu.Unlock()
	if f.log != nil && sync {
		f.log.flush()
	}
	if f.logLost {
		return f.err()
	}
	// The high-water mark is written even if a background failure has stopped other writes, because this commit did
	// reach the write-ahead log.
	if err := writeMark(mark, at); err != nil {
		f.fail(err)
		if f.log != nil {
			f.log.lose()
		}
		return err
	}
	if f.log != nil {
		f.log.confirmed = f.log.written
	}
	return nil
}

func (f *guardFS) Unwrap() vfs.FS { return f.FS }

func (f *guardFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *guardFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f *guardFS) create(name string, onDisk func() (vfs.File, error)) (vfs.File, error) {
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
	case strings.HasSuffix(name, logSuffix):
		// Even a log in memory is wrapped, so that a commit written to it counts as lost.
		f.logMu.Lock()
		defer f.logMu.Unlock()
		f.log = &logFile{quietFile: quietFile{file, f}}
		return f.log, nil
	case !created:
		return file, nil
	case strings.HasSuffix(name, tableSuffix):
		return &tableFile{File: file, guard: f, name: name}, nil
	}
	return quietFile{file, f}, nil
}

func (f *guardFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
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

func (f *guardFS) Stat(name string) (vfs.FileInfo, error) {
	if f.err() != nil {
		if info, err := f.memory.Stat(inMemory(name)); err == nil {
			return info, nil
		}
	}
	return f.FS.Stat(name)
}

func (f *guardFS) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return quietFile{dir, f}, nil
}

func (f *guardFS) Rename(old, name string) error {
	if !f.try(func() error { return f.FS.Rename(old, name) }) {
		_ = f.memory.Rename(inMemory(old), inMemory(name)) // For a file not in memory, this does nothing.
	}
	return nil
}

// Remove returns a failure to pebble, which is safe: pebble leaves the file for its next opening to remove.
func (f *guardFS) Remove(name string) error {
	if f.err() == nil {
		return f.FS.Remove(name)
	}
	_ = f.memory.Remove(inMemory(name)) // For a file not in memory, this does nothing.
	return nil
}

// inMemory returns the name that a file has in the memory file system. All files are in one folder, so the
// folder's path, whose syntax depends on the system, is dropped.
func inMemory(name string) string { return name[strings.LastIndexAny(name, `/\`)+1:] }
