package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

	"github.com/frockhost/frockhost/internal/store"
)

func damageError(d store.Damage, dir string) error {
	return fmt.Errorf("store %q %w (%s). To save what is readable, run: frockhost state repair", dir, store.ErrDamaged, d)
}

const unreadablePart = "part of it cannot be read"

// damageOf turns an error from pebble into a Damage. Pebble's error for a corrupt table is left out, because
// its text is meant for programs and not for people.
func damageOf(err error) store.Damage {
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return store.Damage{File: filepath.Base(info.Path), Problem: unreadablePart}
	}
	return store.Damage{Problem: err.Error()}
}

// isDamage reports whether an error in reading the store's files means that the files are damaged or missing.
// Other errors are refusals by the operating system, such as too many open files.
func isDamage(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return !ok || errno == syscall.EIO || errors.Is(err, fs.ErrNotExist)
}

// A Trouble says in one word why a store cannot be written to, for the host's health report.
type Trouble string

// These are the values that [TroubleOf] returns. Failing stands for any cause that has no word of its own.
const (
	Damaged  Trouble = "damaged"
	Full     Trouble = "full"
	ReadOnly Trouble = "read-only"
	Stalled  Trouble = "stalled"
	Failing  Trouble = "failing"
)

// TroubleOf classifies the error of a request, whether the error arose in this process or in the holder.
func TroubleOf(err error) Trouble {
	switch {
	case errors.Is(err, store.ErrDamaged):
		return Damaged
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return Full
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return ReadOnly
	case errors.Is(err, context.DeadlineExceeded):
		return Stalled
	}
	return Failing
}

// explain adds the store's folder and a remedy to an error from pebble or the disk. doing is the verb that
// begins the message, such as "read".
func explain(doing, dir string, err error) error {
	remedy := "mend that, and then run: frockhost state check"
	switch trouble := TroubleOf(err); {
	case trouble == Damaged:
		return err
	case pebble.IsCorruptionError(err), pebble.ExtractDataCorruptionInfo(err) != nil:
		return damageError(damageOf(err), dir)
	case trouble == Full:
		remedy = "make room on its disk, then try again"
	case trouble == ReadOnly:
		remedy = "make it writable, or choose another folder with --state"
	}
	return fmt.Errorf("%s store %q: %w: %s", doing, dir, err, remedy)
}
