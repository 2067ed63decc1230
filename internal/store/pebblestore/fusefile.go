package pebblestore

import "github.com/cockroachdb/pebble/v2/vfs"

// quietFile is a file or folder whose failures blow the fuse and go unreported.
type quietFile struct {
	vfs.File
	fuse *fuse
}

func (q quietFile) Write(p []byte) (int, error) {
	q.write(p)
	return len(p), nil
}

func (q quietFile) write(p []byte) bool {
	return q.fuse.try(func() error {
		_, err := q.File.Write(p)
		return err
	})
}

func (q quietFile) Sync() error {
	q.fuse.try(q.File.Sync)
	return nil
}

func (q quietFile) SyncData() error {
	q.fuse.try(q.File.SyncData)
	return nil
}

// SyncTo only smooths the disk's load, and promises nothing when it says false.
func (quietFile) SyncTo(int64) (fullSync bool, err error) { return false, nil }

// Preallocate would reserve megabytes for a command that writes one key.
func (quietFile) Preallocate(_, _ int64) error { return nil }

func (q quietFile) Close() error {
	if err := q.File.Close(); err != nil {
		q.fuse.blow(err)
	}
	return nil
}

// logFile is a write-ahead log. It is synced when the store asks and when it is
// closed, which is before the next one is created; not when pebble asks.
type logFile struct {
	quietFile
	// Offsets: the ends of what has been written, acknowledged and synced.
	written, settled, synced int64
}

func (*logFile) Sync() error     { return nil }
func (*logFile) SyncData() error { return nil }

func (l *logFile) Write(p []byte) (int, error) {
	l.fuse.logMu.Lock()
	defer l.fuse.logMu.Unlock()
	if l.write(p) {
		l.written += int64(len(p))
	} else {
		l.lose()
	}
	return len(p), nil
}

func (l *logFile) Close() error {
	l.fuse.logMu.Lock()
	defer l.fuse.logMu.Unlock()
	l.flush()
	l.fuse.log = nil
	return l.quietFile.Close()
}

// flush needs logMu.
func (l *logFile) flush() {
	if l.synced == l.written {
		return
	}
	if l.fuse.try(l.File.SyncData) {
		l.synced = l.written
	} else {
		l.lose()
	}
}

// lose fails the commit in flight, and blanks what was written of it, or the
// next opening could find it whole and apply it. If the disk refuses even that,
// Apply's contract allows for it. It needs logMu.
func (l *logFile) lose() {
	l.fuse.logLost = true
	if l.written > l.settled {
		_, _ = l.WriteAt(make([]byte, l.written-l.settled), l.settled)
		l.written = l.settled
	}
}

// tableFile is a table being written. Its failures blow the fuse and are reported.
type tableFile struct {
	vfs.File
	fuse   *fuse
	name   string
	failed bool
}

func (t *tableFile) note(err error) error {
	if err != nil {
		t.failed = true
		t.fuse.blow(err)
	}
	return err
}

func (t *tableFile) Write(p []byte) (int, error) {
	n, err := t.File.Write(p)
	return n, t.note(err)
}

func (t *tableFile) Sync() error     { return t.note(t.File.Sync()) }
func (t *tableFile) SyncData() error { return t.note(t.File.SyncData()) }

func (t *tableFile) SyncTo(length int64) (fullSync bool, err error) {
	fullSync, err = t.File.SyncTo(length)
	return fullSync, t.note(err)
}

// Close removes a failed table. No manifest names it, and it may be holding
// the last of the disk's space.
func (t *tableFile) Close() error {
	err := t.note(t.File.Close())
	if t.failed {
		_ = t.fuse.FS.Remove(t.name)
	}
	return err
}
