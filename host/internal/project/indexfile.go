package project

// This file keeps the index on disk.
//
// One wrong name in the index would hide a project's data or show it to another project, so the file carries a
// checksum, and there is a spare copy. The spare is written first, so it is never the older of the two. A
// reader turns to the spare when the main file is damaged, and the next save mends both.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/manifest"
)

const (
	indexVersion = 1

	indexFolder = "owners"
	mainFile    = indexFolder + "/index.json"
	spareFile   = indexFolder + "/spare.json"

	// lockWait bounds the wait for another process that is writing the index, which holds the lock only for
	// one small write.
	lockWait = 15 * time.Second
)

// update lets change edit the index, and saves the result if it differs. start, which may be nil, is the
// encoded index to use if there is no file. change may be called twice, because it is first tried without the
// lock: most calls change nothing, and a stopped process that holds the lock must not block them.
//
// If a change does not decide who owns any data, failing to save it is no error, so that a full disk stops no
// reads. update then returns the encoded index, for the caller to start from next time.
func update(ctx context.Context, stateDir string, start []byte, change func(*index) error) (unsaved []byte, _ error) {
	x, data, err := apply(stateDir, start, change)
	if err != nil || data == nil {
		return nil, err
	}
	unlock, err := lockIndex(ctx, stateDir)
	if err == nil {
		defer unlock()
		x, data, err = apply(stateDir, start, change)
		if err != nil || data == nil {
			return nil, err
		}
		err = save(stateDir, data)
	}
	switch {
	case err == nil:
		return nil, nil
	case x.mustSave:
		return nil, fmt.Errorf("record whose data the state folder holds: %w: fix that, or choose another folder with --state", err)
	}
	return data, nil
}

// apply reads the index and lets change edit it. It returns the result and, if that differs from the main
// file, its encoding.
func apply(stateDir string, start []byte, change func(*index) error) (*index, []byte, error) {
	stored, mainErr := readCopy(stateDir, mainFile)
	current := stored
	if mainErr != nil {
		spare, spareErr := readCopy(stateDir, spareFile)
		switch {
		case spareErr == nil:
			current = spare
		case start != nil && !hasIndex(stateDir):
			current = start
		default:
			return nil, nil, fmt.Errorf("%s %w (%w), and so is its spare copy. Restore them from a backup, or run: frockhost state repair",
				absolute(stateDir, mainFile), store.ErrDamaged, mainErr)
		}
	}
	x, err := decode(current)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", absolute(stateDir, mainFile), err)
	}
	if err := change(x); err != nil {
		return nil, nil, err
	}
	data, err := x.encode()
	if bytes.Equal(data, stored) {
		data = nil
	}
	return x, data, err
}

func (x *index) encode() ([]byte, error) { return json.MarshalIndent(x, "", "  ") }

func decode(data []byte) (*index, error) {
	var x index
	err := json.Unmarshal(data, &x)
	switch {
	case x.Version > indexVersion:
		return nil, fmt.Errorf("it has version %d, and this frockhost reads only version %d; upgrade frockhost", x.Version, indexVersion)
	case err != nil:
		return nil, err
	case x.Version != indexVersion || slices.Contains(x.Compositions, nil) || slices.Contains(x.Packages, nil) || slices.Contains(x.Unclaimed, nil):
		return nil, errors.New("it is not an index")
	}
	return &x, nil
}

// seal wraps an encoded index with its checksum. The wrapping must never change, or an older frockhost would
// report a newer one's index as damaged and not as too new.
func seal(data []byte) []byte {
	return fmt.Appendf(nil, "{\"sum\": %q, \"index\": %s}\n", manifest.Sum(data), data)
}

// readCopy returns the encoded index from the main or the spare file. It fails if the file does not match its
// checksum.
func readCopy(stateDir, name string) ([]byte, error) {
	sealed, err := os.ReadFile(absolute(stateDir, name))
	if err != nil {
		return nil, err
	}
	var content struct {
		Index json.RawMessage `json:"index"`
	}
	if json.Unmarshal(sealed, &content) != nil || !bytes.Equal(seal(content.Index), sealed) {
		return nil, errors.New("it does not match its checksum")
	}
	return content.Index, nil
}

func hasIndex(stateDir string) bool {
	return exists(absolute(stateDir, mainFile)) || exists(absolute(stateDir, spareFile))
}

func lockIndex(ctx context.Context, stateDir string) (unlock func(), err error) {
	dir := filepath.Join(stateDir, indexFolder)
	if err := statedir.Prepare(dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for %s: %w", lock.Path(), err)
	}
	// Unlock's error is ignored, since closing the file releases the lock in any case.
	return func() { _ = lock.Unlock() }, nil
}

// save writes both copies of the index. It returns once they would survive a loss of power, as the data that
// the index names will.
func save(stateDir string, data []byte) error {
	for _, name := range []string{spareFile, mainFile} {
		if err := hostfs.WriteAtomic(absolute(stateDir, name), seal(data)); err != nil {
			return err
		}
	}
	for _, dir := range []string{filepath.Join(stateDir, indexFolder), stateDir} {
		if folder, err := os.Open(dir); err == nil {
			_ = folder.Sync() // Sync's error is ignored, because Windows cannot sync a folder.
			_ = folder.Close()
		}
	}
	return nil
}

// Check returns what is wrong with each damaged copy of a state folder's index.
func Check(stateDir string) []store.Damage {
	_, damage := inspect(stateDir)
	return damage
}

// inspect returns the encoded index from the first intact copy, or nil if neither is intact, and the damage
// that it found.
func inspect(stateDir string) (whole []byte, damage []store.Damage) {
	if !hasIndex(stateDir) {
		return nil, nil
	}
	for _, name := range []string{mainFile, spareFile} {
		data, err := readCopy(stateDir, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			damage = append(damage, store.Damage{File: name, Problem: "it is missing"})
		case err != nil:
			damage = append(damage, store.Damage{File: name, Problem: err.Error()})
		case whole == nil:
			whole = data
		}
	}
	return whole, damage
}

// Repair restores a damaged copy of the index from the other copy, and returns the damage that it found. If
// neither copy is intact, it moves both into the folder setAside, and the next [Bind] builds a new index from
// the database.
func Repair(ctx context.Context, stateDir string) (damage []store.Damage, setAside string, _ error) {
	if len(Check(stateDir)) == 0 {
		return nil, "", nil
	}
	unlock, err := lockIndex(ctx, stateDir)
	if err != nil {
		return nil, "", err
	}
	defer unlock()
	whole, damage := inspect(stateDir)
	if len(damage) == 0 {
		return nil, "", nil // Another process has repaired the index while this one waited for the lock.
	} else if whole != nil {
		return damage, "", save(stateDir, whole)
	}
	setAside, err = os.MkdirTemp(filepath.Join(stateDir, indexFolder), "damaged-")
	if err != nil {
		return nil, "", err
	}
	for _, name := range []string{mainFile, spareFile} {
		err := os.Rename(absolute(stateDir, name), filepath.Join(setAside, filepath.Base(name)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, "", err
		}
	}
	return damage, setAside, nil
}
