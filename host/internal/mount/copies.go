package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A pull request that moves a pin shows two hashes. If the package's manifest is not in the repository, that is all
// that its reviewer would see. So the lock has a folder beside it with a copy of each such manifest, named after the
// package's id. Nothing is ever served from a copy, and a copy counts only if it hashes to its pin.

const (
	copyExtension = ".json"
	// maxCopySize leaves room for the indentation and the escapes that a copy adds to the largest manifest.
	maxCopySize = 8 * manifest.MaxSize
)

// isElsewhere reports whether the manifest of a pinned package lies outside the composition's repository.
func (m *mounter) isElsewhere(pin composition.Pin) bool {
	member, _ := m.member(pin.Source)
	top, _ := m.file.Repository()
	return member.IsFetched() || member.Dir != "" && !hostfs.Within(hostfs.RealPath(member.Dir), top)
}

func (m *mounter) member(source string) (composition.Member, bool) {
	i := slices.IndexFunc(m.file.Members(), func(member composition.Member) bool { return member.Source == source })
	if i < 0 {
		return composition.Member{}, false
	}
	return m.file.Members()[i], true
}

// pinnedManifest returns the canonical form of the manifest that a pin names, or nil if it is not on this machine.
func (m *mounter) pinnedManifest(pin composition.Pin) []byte {
	if canonical, err := m.packer.Blobs.Read(pin.Manifest); err == nil {
		return canonical
	}
	if member, _ := m.member(pin.Source); member.Dir != "" {
		if own, err := manifest.Load(member.Dir); err == nil && own.Hash() == pin.Manifest {
			return own.Canonical()
		}
	}
	canonical, _ := readCopy(m.file, pin)
	return canonical
}

// readCopy returns the canonical form of a pin's copy. An editor or git may have laid the file out anew.
func readCopy(file *composition.File, pin composition.Pin) ([]byte, error) {
	data, err := hostfs.ReadSmall(file.CopyPath(pin.ID), maxCopySize)
	if err != nil {
		return nil, err
	}
	// The numbers were in a manifest's canonical form when they were written, which keeps all the digits of a long one.
	canonical := jsontext.Value(charset.Decode(data))
	err = canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	if err != nil || manifest.Sum(canonical) != pin.Manifest {
		return nil, errors.New("it does not hash to the pin")
	}
	return canonical, nil
}

// readable lays a canonical manifest out with a line for each value, and with no invisible character.
func readable(canonical []byte) ([]byte, error) {
	indented := jsontext.Value(slices.Clone(canonical))
	err := indented.Indent(jsontext.WithIndent("  "))
	return []byte(text.VisibleJSON(string(indented)) + "\n"), err
}

// checkCopy returns the error for a copy that would mislead a reviewer, or that should be there and is not.
func (m *mounter) checkCopy(lock *composition.Lock, pin composition.Pin) error {
	_, err := readCopy(m.file, pin)
	if err == nil || pin.Manifest == "" {
		return nil
	}
	name, remedy := relativeTo(m.file.Dir(), m.file.CopyPath(pin.ID)), "To write it again, run: frockhost lock"
	if !errors.Is(err, fs.ErrNotExist) {
		return &composition.Problem{Message: name + " is not a copy of the pinned manifest", Diagnostics: []string{err.Error(), remedy}}
	}
	// A lock of version 1 has no copies. And in a checkout with no .git, it is unknown where the repository ends.
	if _, known := m.file.Repository(); pin.Origin != nil || lock.Version > 1 && known && m.isElsewhere(pin) {
		return &composition.Problem{Message: name + " is missing", Diagnostics: []string{"It belongs in version control with the lock.", remedy}}
	}
	return nil
}

// writeCopies makes the folder of copies agree with lock. It returns a line for each copy that it has had to mend,
// since no change to a pin explains those.
func (m *mounter) writeCopies(files *hostfs.Changes, lock, previous *composition.Lock) (mended []string, _ error) {
	dir := m.file.CopiesPath()
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file or a link, and the copies of manifests need a folder of that name; move it away", dir)
	}
	wanted := map[string]bool{}
	for _, pin := range lock.Packages {
		if !m.isElsewhere(pin) {
			continue
		}
		wanted[pin.ID] = true
		written, err := m.writeCopy(files, pin)
		if err != nil {
			return nil, err
		}
		if old, _ := previous.Find(pin.Source); written && old.Manifest == pin.Manifest {
			mended = append(mended, fmt.Sprintf("%s: its manifest is copied to %s", pin.ID, text.Line(relativeTo(m.file.Dir(), m.file.CopyPath(pin.ID)))))
		}
	}
	return mended, removeCopies(files, dir, wanted)
}

func (m *mounter) writeCopy(files *hostfs.Changes, pin composition.Pin) (written bool, _ error) {
	if _, err := readCopy(m.file, pin); err == nil {
		return false, nil
	}
	canonical := m.pinnedManifest(pin)
	if canonical == nil {
		return false, nil // The package is not on this machine, and only keeps its pin. Verifying reports the lack.
	}
	data, err := readable(canonical)
	if err != nil {
		return false, err
	}
	path := m.file.CopyPath(pin.ID)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is a link or a folder, and the copy of a manifest needs that name; move it away", path)
	}
	if err := files.MakeFolder(filepath.Dir(path)); err != nil {
		return false, err
	}
	return true, files.Write(path, data)
}

// removeCopies removes from dir the copies whose ids are not wanted, and dir itself if that leaves it empty.
func removeCopies(files *hostfs.Changes, dir string, wanted map[string]bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	left := len(entries)
	for _, entry := range entries {
		id, isJSON := strings.CutSuffix(entry.Name(), copyExtension)
		if !isJSON || !manifest.ValidID(id) || wanted[id] || !entry.Type().IsRegular() {
			continue
		}
		if err := files.Change(filepath.Join(dir, entry.Name()), os.Remove); err != nil {
			return err
		}
		left--
	}
	if left > 0 {
		return nil
	}
	return files.RemoveFolder(dir)
}
