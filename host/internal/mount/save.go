package mount

import (
	"fmt"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/review"
	"github.com/frockhost/frockhost/manifest"
)

// A Rewrite is a new lock, and the lines that say how it differs from the one before.
type Rewrite struct {
	Lock    *composition.Lock
	Changes []string
}

// changes says how a lock differs from the previous one, which may be nil, down to each word of each manifest.
func (m *mounter) changes(lock, previous *composition.Lock) []string {
	return composition.DetailedChanges(lock, previous, m.manifestChanges)
}

// manifestChanges compares the manifests of two pins, but for the fields that the pins repeat. old is zero for a new
// package, whose manifest is shown only if the user has no file of it to read.
func (m *mounter) manifestChanges(old, pin composition.Pin) []string {
	inPins := []string{"id", "version", "hooks", "permissions"}
	switch {
	case pin.Manifest == "" || pin.Manifest == old.Manifest:
		return nil
	case old.Manifest == "" && pin.Origin == nil:
		return nil
	case old.Manifest == "":
		return review.Manifests(nil, m.pinnedManifest(pin), append(inPins, "schemaVersion", "runtime")...)
	}
	before := m.pinnedManifest(old)
	if before == nil {
		path := m.file.CopyPath(pin.ID)
		if member, _ := m.member(pin.Source); !m.isElsewhere(pin) {
			path = filepath.Join(member.Dir, manifest.FileName)
		}
		return []string{fmt.Sprintf("the earlier manifest is not on this machine, so changes in descriptions, arguments and schemas are NOT shown; "+
			"read %s, and compare it with version control", relativeTo(m.file.Dir(), path))}
	}
	return review.Manifests(before, m.pinnedManifest(pin), inPins...)
}

// A saver changes some of the project's files, or else leaves them all as they were.
type saver interface{ Save() error }

// save writes the copies of manifests, then the lock, and then the draft, which may be nil. In that order, a host that
// watches the files never sees a package without its pin. If any of them fails, the others are put back.
//
// save adds a line to changes for each copy that it has mended.
func (m *mounter) save(lock, previous *composition.Lock, draft saver, changes []string) (_ *Rewrite, err error) {
	var files hostfs.Changes
	defer func() {
		if err != nil {
			files.Undo()
		}
	}()
	mended, err := m.writeCopies(&files, lock, previous)
	if err != nil {
		return nil, err
	}
	if err := files.Change(m.file.LockPath(), lock.Save); err != nil {
		return nil, err
	}
	if draft != nil {
		if err := draft.Save(); err != nil {
			return nil, err
		}
	}
	return &Rewrite{lock, append(changes, mended...)}, nil
}
