package protect

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/hostfs"
)

var (
	errWritten = errors.New("a package wrote to this file before it got this name, as one can to an editor's temporary file, " +
		"so it is not loaded; check that it says what you mean, and save it again")
	errHeld = errors.New("a running program can write to this file, which it was given under another name, " +
		"so it is not loaded; check that it says what you mean, and put a copy of it in its place")
	errLinked = errors.New("a package made the link that has this name, so it is not loaded; " +
		"check where it leads, and make the link again or put a file in its place")
	errReplaced = errors.New("it is replaced again and again while it is being read")
)

// ReadTrusted reads the composition or the lock, which may have at most limit bytes. It refuses a file
// that a package has written to, until the user has saved that file again.
func ReadTrusted(path string, limit int) (data []byte, err error) {
	const tries = 100
	for range tries {
		data, err = readTrusted(path, limit)
		if !errors.Is(err, errReplaced) {
			break
		}
	}
	return data, err
}

func readTrusted(path string, limit int) ([]byte, error) {
	f, err := hostfs.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	before := markOf(f)
	now, err := read(f, limit)
	if err != nil {
		return nil, err
	}
	m := markOf(f)
	target, err := followLinks(path, now.info)
	switch {
	case err != nil:
		return nil, err
	case m == mark{}, m == mark{exposed, digest(filepath.Base(target))}:
		return now.data, nil
	case m.state == refused && m == before && m.digest != now.digest():
		return now.data, nil
	case m.state == refused:
		return nil, errWritten
	case !awaitRelease(target, now.info):
		return nil, errHeld
	}
	if last, err := read(f, limit); err == nil {
		// The refused file's digest is recorded, so that a later save by the user shows as a change. If recording
		// fails, only a save that replaces the file makes it loadable again.
		_ = setMark(f, mark{refused, last.digest()})
	}
	return nil, errWritten
}

// A reading is a file's status and content at one moment.
type reading struct {
	info fs.FileInfo
	data []byte
}

func read(f *os.File, limit int) (r reading, err error) {
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return r, err
	}
	r.info, err = f.Stat()
	if err != nil {
		return r, err
	}
	r.data, err = hostfs.ReadLimited(f, limit)
	return r, err
}

// digest returns a text that changes whenever the file is saved, even if the save keeps the content or falls in
// the same tick of the clock.
func (r reading) digest() string { return digest(r.info.ModTime().UnixNano(), sha256.Sum256(r.data)) }

// followLinks returns the path that path leads to through symbolic links. It fails if that is not the opened
// file, or if a package made one of the links.
func followLinks(path string, opened fs.FileInfo) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
			return "", errReplaced
		case os.SameFile(info, opened):
			return path, nil
		case info.Mode()&fs.ModeSymlink != 0 && isMarkedLink(info):
			return "", errLinked
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", errReplaced
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			// The path is not cleaned, because ".." after a link means the parent of the link's target.
			target = dir + target
		}
		path = target
	}
	return "", errReplaced
}

// Revision returns a text that changes whenever a marked file is saved, even with the same content. It returns
// "" for a file that has no mark. A host compares revisions to notice that the user has saved a file that it
// refused.
func Revision(f *os.File) string {
	info, err := f.Stat()
	if err != nil || markOf(f) == (mark{}) {
		return ""
	}
	return info.ModTime().String()
}
