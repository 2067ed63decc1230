// Package statedir prepares the folder in which frockhost keeps its state, and
// hands out the locks by which processes share it.
package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// DefaultName is the name of the state folder beside a composition.
const DefaultName = ".frockhost"

// Database is the name of the database's folder in a state folder. It exists once a host has run there.
const Database = "store"

const remedy = "choose another folder with --state or FROCKHOST_STATE"

// Prepare creates dir with mode 0700, and with a .gitignore that hides the whole folder from git. Any number
// of processes may call Prepare at once.
//
// The user may name a folder that has other uses, such as a repository's root. So a folder that already holds
// files keeps its mode and gets no .gitignore, unless it has the default name. Callers therefore also call
// Prepare on each folder that they make inside the state folder.
func Prepare(dir string) error {
	if dir == "" {
		return errors.New("the state folder has no name: " + remedy)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("state folder %q is a file: remove it, or %s", dir, remedy)
	}
	if err := prepare(dir); err != nil {
		return fmt.Errorf("prepare state folder %q: %w: fix that, or %s", dir, err, remedy)
	}
	return nil
}

func prepare(dir string) error {
	ignore := filepath.Join(dir, ".gitignore")
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// A folder with only an empty .gitignore counts as unused, since a crash or a full disk can leave one so.
	unused := len(entries) == 0 || len(entries) == 1 && entries[0].Name() == ".gitignore"
	if !unused && filepath.Base(dir) != DefaultName {
		return nil
	}
	// A refused chmod is no error: a mounted volume may be writable although its mode cannot be changed.
	if err := os.Chmod(dir, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}
