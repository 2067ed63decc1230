package pebblestore

import "github.com/cockroachdb/pebble/v2/vfs"

// A quietFile is a file or folder that hides its failures from pebble and reports them to the guardFS
// instead.
type quietFile struct {
	vfs.File
	guard *guardFS
}

func (q quietFile) Write(p []byte) (int, error) {
	q.write(p)
	return len(p), nil
}

func (q quietFile) write(p []byte) bool {
	return q.guard.try(func() error {
		_, err := q.File.Write(p)
		return err
	})
}

func (q quietFile) Sync() error {
	q.guard.try(q.File.Sync)
	return nil
}

func (q quietFile) SyncData() error {
	q.guard.try(q.File.SyncData)
	return nil
}

// SyncTo does nothing. Pebble calls it only to spread the disk's load, and relies on nothing when fullSync is
// false.
func (quietFile) SyncTo(int64) (fullSync bool, err error) { return false, nil }

// Preallocate does nothing, because pebble would reserve megabytes for a command that writes one key.
func (quietFile) Preallocate(_, _ int64) error { return nil }

func (q quietFile) Close() error {
	if err := q.File.Close(); err != nil {
		q.guard.fail(err)
	}
	return nil
}

// A logFile is one of pebble's write-ahead logs. It ignores pebble's requests to sync. It is synced when a
// batch asks for that, and when it is closed, which happens before pebble creates the next log.
type logFile struct {
	quietFile
	// These are the offsets up to which the write-ahead log has been written, acknowledged to callers, and synced.
	written, confirmed, synced int64
}

func (*logFile) Sync() error     { return nil }
func (*logFile) SyncData() error { return nil }

func (l *logFile) Write(p []byte) (int, error) {
	l.guard.logMu.Lock()
	defer l.guard.logMu.Unlock()
	if l.write(p) {
		l.written += int64(len(p))
	} else {
		l.lose()
	}
	return len(p), nil
}

func (l *logFile) Close() error {
	l.guard.logMu.Lock()
	defer l.guard.logMu.Unlock()
	l.flush()
	l.guard.log = nil
	return l.quietFile.Close()
}

// flush syncs what has been written to the log. The caller holds logMu.
func (l *logFile) flush() {
	if l.synced == l.written {
		return
	}
	if l.guard.try(l.File.SyncData) {
		l.synced = l.written
	} else {
		l.lose()
	}
}

// lose makes the commit in flight fail, and overwrites the commit's bytes with zeros, because the next
// opening could otherwise find the commit whole and apply it. If the disk refuses even that, the commit may
// survive, which Apply's contract allows. The caller holds logMu.
func (l *logFile) lose() {
	l.guard.logLost = true
	if l.written > l.confirmed {
		_, _ = l.WriteAt(make([]byte, l.written-l.confirmed), l.confirmed)
		l.written = l.confirmed
	}
}

// A tableFile is a table that pebble is writing. Its failures stop all writes to the disk, and are also
// returned to pebble.
type tableFile struct {
	vfs.File
	guard  *guardFS
	name   string
	failed bool
}

func (t *tableFile) note(err error) error {
	if err != nil {
		t.failed = true
		t.guard.fail(err)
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

// Close removes the table if writing it failed. No manifest lists such a table, and it may be using the
// disk's last free space.
func (t *tableFile) Close() error {
	err := t.note(t.File.Close())
	if t.failed {
		_ = t.guard.FS.Remove(t.name)
	}
	return err
}
