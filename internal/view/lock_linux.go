package view

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A program's locks are taken on the real file, so they hold against processes outside the view.
//
// A flock belongs to an open file, and each file that the program has open has a real one behind it. A record
// lock belongs to a process, but the host is the one process that takes all the locks of a view. So each lock
// owner in the program gets a descriptor of its own for the file, and the host takes open file description
// locks on that descriptor.

// A lockHolder is the descriptor that holds one owner's record locks on one file.
type lockHolder struct {
	real *os.File
	// through is the program's open file through which the owner asked for its first lock.
	through *file
}

func (h *lockHolder) close() { _ = h.real.Close() }

// holder returns the descriptor that holds a lock owner's record locks on f's file. If there is none, it opens
// one only if create is set.
func (o *openFiles) holder(f *file, owner uint64, create bool) (*lockHolder, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	number := f.node.number
	if h := o.locks[number][owner]; h != nil || !create {
		return h, nil
	}
	// The file is opened for both reading and writing if possible, since the owner may later ask for the other
	// kind of lock through another descriptor.
	fd, err := reopen(f.real, unix.O_RDWR)
	if err != nil {
		fd, err = reopen(f.real, f.flags&unix.O_ACCMODE)
	}
	if err != nil {
		return nil, err
	}
	h := &lockHolder{os.NewFile(uintptr(fd), f.real.Name()), f}
	if err := o.addLocked(h); err != nil {
		return nil, unix.ENOLCK
	}
	if o.locks[number] == nil {
		o.locks[number] = map[uint64]*lockHolder{}
	}
	o.locks[number][owner] = h
	return h, nil
}

// releaseLocks releases the record locks on f's file of each owner for which chosen returns true.
func (o *openFiles) releaseLocks(f *file, chosen func(owner uint64, h *lockHolder) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	number := f.node.number
	for owner, h := range o.locks[number] {
		if chosen(owner, h) {
			// The locks are released explicitly. Closing would not be enough, since a process that the host is
			// just starting may have a copy of the descriptor.
			_ = recordLock(h.real, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
			h.close()
			delete(o.all, h)
			delete(o.locks[number], owner)
		}
	}
	if len(o.locks[number]) == 0 {
		delete(o.locks, number)
	}
}

// releaseLocksOf releases the record locks that were first asked for through the open file f. It runs when f's last
// descriptor is closed. Locks that a process owns are gone by then, so only open file description locks remain.
func (o *openFiles) releaseLocksOf(f *file) {
	o.releaseLocks(f, func(_ uint64, h *lockHolder) bool { return h.through == f })
}

// recordLock applies an fcntl locking command to f. It is safe to call while another goroutine closes f.
func recordLock(f *os.File, command int, lock *unix.Flock_t) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return unix.EBADF
	}
	if raw.Control(func(fd uintptr) { err = unix.FcntlFlock(fd, command, lock) }) != nil {
		return unix.EBADF
	}
	return err
}

func rangeOf(lock *fuse.FileLock) *unix.Flock_t {
	r := &unix.Flock_t{Type: int16(lock.Typ), Start: int64(lock.Start)}
	if lock.End != unlockAll.End {
		r.Len = int64(lock.End - lock.Start + 1)
	}
	return r
}

func (f *file) Getlk(_ context.Context, owner uint64, lock *fuse.FileLock, _ uint32, out *fuse.FileLock) syscall.Errno {
	asking := f.real
	if h, _ := f.s.files.holder(f, owner, false); h != nil {
		// The query goes through the descriptor that holds the asker's own locks, so that those locks are not
		// reported as conflicts.
		asking = h.real
	}
	found := rangeOf(lock)
	err := recordLock(asking, unix.F_OFD_GETLK, found)
	*out = fuse.FileLock{Typ: uint32(found.Type), Start: uint64(found.Start), End: unlockAll.End}
	if found.Len > 0 {
		out.End = uint64(found.Start + found.Len - 1)
	}
	return errnoOf(err)
}

var flockKinds = map[uint32]int{unix.F_RDLCK: unix.LOCK_SH, unix.F_WRLCK: unix.LOCK_EX, unix.F_UNLCK: unix.LOCK_UN}

func (f *file) Setlk(_ context.Context, owner uint64, lock *fuse.FileLock, flags uint32) syscall.Errno {
	var errno syscall.Errno
	switch {
	case flags&fuse.LK_FLOCK != 0:
		errno = errnoOf(unix.Flock(fdOf(f.real), flockKinds[lock.Typ]|unix.LOCK_NB))
	case lock.Typ == unix.F_UNLCK && lock.Start == 0 && lock.End == unlockAll.End:
		f.s.files.releaseLocks(f, func(whose uint64, _ *lockHolder) bool { return whose == owner })
	default:
		errno = asProgram(func() error {
			h, err := f.s.files.holder(f, owner, lock.Typ != unix.F_UNLCK)
			if h == nil {
				return err
			}
			return recordLock(h.real, unix.F_OFD_SETLK, rangeOf(lock))
		})
	}
	if errno == 0 && lock.Typ != unix.F_UNLCK {
		// The kernel's cached size of the file is dropped, since whoever had the lock before may have changed
		// the size a moment ago.
		_ = f.node.NotifyContent(-1, 0)
	}
	return errno
}

// Setlkw waits for a lock by trying again and again, because a thread that blocked in the kernel could not be
// woken when the program is interrupted or killed.
func (f *file) Setlkw(ctx context.Context, owner uint64, lock *fuse.FileLock, flags uint32) syscall.Errno {
	const longestPause = 32 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if errno := f.Setlk(ctx, owner, lock, flags); !errors.Is(errno, unix.EAGAIN) {
			return errno
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return unix.EINTR
		}
	}
}
