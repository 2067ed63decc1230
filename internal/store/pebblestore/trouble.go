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

// A Damage is one thing that is wrong with the store's files.
type Damage struct {
	// File is a name in the database's folder, or empty if no one file is to blame.
	File    string
	Problem string
}

func (d Damage) String() string {
	if d.File == "" {
		return d.Problem
	}
	return d.File + ": " + d.Problem
}

func (d Damage) errorIn(dir string) error {
	return fmt.Errorf("store %q %w (%s). To save what is readable, run: frockhost state repair", dir, store.ErrDamaged, d)
}

const unreadablePart = "part of it cannot be read"

// damageOf describes an error of pebble's. That of a table is not quoted, since
// it is made to be parsed and not to be read.
func damageOf(err error) Damage {
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return Damage{File: filepath.Base(info.Path), Problem: unreadablePart}
	}
	return Damage{Problem: err.Error()}
}

// blamesFiles reports whether an error in reading the store's files is their
// fault. The others are the system's refusals, such as too many open files.
func blamesFiles(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return !ok || errno == syscall.EIO || errors.Is(err, fs.ErrNotExist)
}

// A Trouble says in one word why a store takes no writes.
type Trouble string

// The kinds of Trouble.
const (
	Damaged  Trouble = "damaged"
	Full     Trouble = "full"
	ReadOnly Trouble = "read-only"
	Stalled  Trouble = "stalled"
	Failing  Trouble = "failing" // in any other way
)

// TroubleOf classifies the error of a request, in whichever process it arose.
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

// explain gives an error of pebble's or of the disk's its place and its remedy.
// doing is a verb, such as "read".
func explain(doing, dir string, err error) error {
	remedy := "mend that, and then run: frockhost state check"
	switch trouble := TroubleOf(err); {
	case trouble == Damaged:
		return err
	case pebble.IsCorruptionError(err), pebble.ExtractDataCorruptionInfo(err) != nil:
		return damageOf(err).errorIn(dir)
	case trouble == Full:
		remedy = "make room on its disk, then try again"
	case trouble == ReadOnly:
		remedy = "make it writable, or choose another folder with --state"
	}
	return fmt.Errorf("%s store %q: %w: %s", doing, dir, err, remedy)
}
