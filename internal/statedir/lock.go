package statedir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/store"
)

// A HeldError says that a lock has an owner, which may be the calling process itself.
type HeldError struct {
	// PID is the owner's process id, or 0 if the owner could not record it.
	PID int
}

func (e *HeldError) Error() string {
	if e.PID == 0 {
		return "held by another process"
	}
	return fmt.Sprintf("held by process %d", e.PID)
}

// Unwrap makes errors.Is match [store.ErrHeld].
func (e *HeldError) Unwrap() error { return store.ErrHeld }

const (
	lockFolder = "locks"
	// The owner's pid is written after the first byte of the lock file, because Windows keeps other processes
	// from reading that locked byte.
	pidOffset = 1
	pidWidth  = 10
	// pidWaits is how many milliseconds Lock waits for a new owner to record its pid, which the error should
	// name.
	pidWaits = 20
)

// Lock takes the lock called name in the state folder dir, or returns a
// *HeldError. It does not wait for the owner. The name may be any text.
//
// The kernel releases the lock when the process ends, however it ends, and
// child processes do not inherit it. The caller must keep unlock, which is
// idempotent, for as long as it wants the lock.
func Lock(dir, name string) (unlock func(), err error) {
	path := lockPath(dir, name)
	for _, d := range []string{dir, filepath.Dir(path)} {
		if err := Prepare(d); err != nil {
			return nil, err
		}
	}

	for waits := 0; ; {
		lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
		locked, err := lock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("lock in state folder %q: %w: fix that, or %s", dir, err, remedy)
		}
		if !locked {
			if pid := readPID(path); pid != 0 || waits == pidWaits {
				return nil, &HeldError{PID: pid}
			}
			waits++
			time.Sleep(time.Millisecond)
			continue
		}
		// An owner removes the lock file before it unlocks, so that files do not pile up. A lock on a file
		// that has been removed excludes nobody, so in that case Lock tries again with a new file.
		named, err := stillNamed(lock)
		if named {
			writePID(path)
			return sync.OnceFunc(func() {
				if named, _ := stillNamed(lock); named {
					_ = os.Remove(path)
				}
				_ = lock.Unlock()
			}), nil
		}
		if err := errors.Join(err, lock.Unlock()); err != nil {
			return nil, fmt.Errorf("lock in state folder %q: %w", dir, err)
		}
	}
}

// Owner returns an error that names the process that last took the lock called name. Owner only reads the
// lock's file, so it never gets in the way of a process that is taking the lock.
func Owner(dir, name string) *HeldError { return &HeldError{PID: readPID(lockPath(dir, name))} }

func lockPath(dir, name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(dir, lockFolder, hex.EncodeToString(sum[:16]))
}

func stillNamed(lock *flock.Flock) (bool, error) {
	held, err := lock.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Stat(lock.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && os.SameFile(held, named), err
}

// writePID records this process's id in the lock file. It ignores errors, because the id only improves a
// message, and a lock must work on a full disk.
func writePID(path string) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	_, _ = f.WriteAt(fmt.Appendf(nil, "%*d", pidWidth, os.Getpid()), pidOffset)
	_ = f.Close()
}

func readPID(path string) int {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	var text [pidWidth]byte
	if _, err := f.ReadAt(text[:], pidOffset); err != nil {
		return 0
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text[:])))
	return pid
}
