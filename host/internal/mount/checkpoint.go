package mount

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// keepingID returns the resolver that refuses code whose id is not that of the package's earlier pin.
func keepingID(previous *composition.Lock, find resolver) resolver {
	return func(ctx context.Context, member composition.Member) resolution {
		r := find(ctx, member)
		old, pinned := previous.Find(member.Source)
		if r.err != nil || !pinned || r.code.Manifest.ID == old.ID {
			return r
		}
		return resolution{Subject: failure.Subject{ID: old.ID}, err: &composition.Problem{
			Message:     fmt.Sprintf("the new version has another id, %s, so it would not get this package's data and schedules", r.code.Manifest.ID),
			Diagnostics: []string{"If that is meant, remove this package and add the new one."},
		}}
	}
}

// keepReplaced adds the pins that an update is about to replace to its checkpoint, with any folders that it replaces.
func (m *mounter) keepReplaced(ctx context.Context, a Amendment, historyName string, previous *composition.Lock) error {
	folder, err := state.Open(m.StateDir, m.Logger)
	if err != nil {
		return err
	}
	defer folder.Close() // Every write to the history is synced, so closing can lose nothing.
	for _, source := range a.Pin {
		old, pinned := previous.Find(source)
		member, listed := m.member(source)
		if !pinned || !listed {
			continue
		}
		// On a fresh clone the earlier code is not on the machine yet, and it may not be in its repository for long.
		if _, err := m.packer.FromLock(ctx, member, old); err != nil {
			m.Warn(failure.Warning{Package: old.ID, Message: "the earlier code is not at hand, so reverting may fail", Diagnostics: []string{err.Error()}})
		}
		var snapshot state.Snapshot
		if a.Staged[source] != "" {
			snapshot, err = m.snapshot(ctx, member.Dir, old.URL == "")
		}
		if err == nil {
			err = state.NewHistory(folder.Store, historyName).Keep(ctx, a.Checkpoint, old, snapshot)
		}
		if err != nil {
			return fmt.Errorf("keeping what the update replaces: %w", err)
		}
	}
	return nil
}

// snapshot stores the manifest in dir, and the other files too if withFiles is set.
func (m *mounter) snapshot(ctx context.Context, dir string, withFiles bool) (s state.Snapshot, _ error) {
	text, err := hostfs.ReadSmall(filepath.Join(dir, manifest.FileName), manifest.MaxSize)
	if err != nil {
		return s, err
	}
	s.Manifest, err = m.packer.Blobs.Put(bytes.NewReader(text))
	if err == nil && withFiles {
		s.Tree, err = tree.Store(ctx, m.packer.Blobs, dir)
	}
	return s, err
}

// A restoration puts back the folders that an update replaced. It does so when it is saved, with the lock.
type restoration struct {
	*mounter
	draft   Draft                     // draft is nil if the composition stays as it is.
	folders map[string]state.Snapshot // folders is keyed by the folder's path.
}

// planRestoration returns draft, which may be nil, together with the folders to put back. A folder that has changed since it was pinned
// is left as it is, because nothing else has a copy of those changes.
func (m *mounter) planRestoration(ctx context.Context, draft Draft, record state.Record, current *composition.Lock) restoration {
	r := restoration{m, draft, map[string]state.Snapshot{}}
	for _, earlier := range record.Pins {
		member, listed := m.member(earlier.Source)
		snapshot, kept := record.Folders[earlier.Source]
		if !listed || !kept {
			continue
		}
		pin, _ := current.Find(earlier.Source)
		if _, err := m.packer.Compare(ctx, member, pin); err == nil {
			r.folders[member.Dir] = snapshot
		} else if _, err := m.packer.Compare(ctx, member, earlier); err != nil {
			m.Warn(failure.Warning{
				Package: earlier.ID, Message: earlier.Source + " has changed since it was pinned, so its files are left as they are",
				Diagnostics: []string{"The earlier code runs. To bring its files back too, run frockhost lock, which keeps a copy of these, and revert again."},
			})
		}
	}
	return r
}

// Save puts the folders back and saves the composition, or else leaves all of them as they were.
func (r restoration) Save() (err error) {
	var files hostfs.Changes
	var sweeps []func()
	defer func() {
		if err != nil {
			files.Undo()
		}
		for _, sweep := range sweeps {
			sweep()
		}
	}()
	for dir, snapshot := range r.folders {
		text, err := r.packer.Blobs.Read(snapshot.Manifest)
		if err == nil && snapshot.Tree != "" {
			var sweep func()
			sweep, err = tree.Restore(&files, r.packer.Blobs, snapshot.Tree, dir)
			sweeps = append(sweeps, sweep)
		}
		if err == nil {
			err = files.Write(filepath.Join(dir, manifest.FileName), text)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("the earlier files of %s cannot be put back", dir), err)
		}
	}
	if r.draft == nil {
		return nil
	}
	return r.draft.Save()
}
