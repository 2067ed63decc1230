package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
)

const maxWhole = 32 << 20 // maxWhole is the size of the largest file that is held in memory whole.

const ifUTF16 = "if it is UTF-16 with no BOM, set encoding to utf-16le or utf-16be"

// encodingRemedy says what to do about a file that is not valid in the encoding that it was read in.
func encodingRemedy(tried charset.Encoding) string {
	if tried.HasMark() {
		return "its BOM says that it is, so it is damaged"
	}
	return "set encoding to the one that it has, such as windows-1252 or shift_jis"
}

// A source is the part of an open workspace file that this package reads through.
type source interface {
	io.ReaderAt
	io.Closer
}

// A file is an open, ordinary file of the workspace. Reading it fails with [sdk.ErrConflict] once it has changed.
type file struct {
	source
	name     string
	info     fs.FileInfo
	head     []byte           // head holds the file's first bytes, from which its kind is told.
	named    charset.Encoding // named is the encoding that the tool's caller gave.
	encoding charset.Encoding // encoding is the one that the file's byte order mark declares, or else the caller's.
}

// openFile opens a file that must exist. encoding is the name that the tool's caller gave, which may be empty.
func openFile(w *sdk.WorkspaceFS, name, encoding string) (*file, error) {
	named, err := charset.Named(encoding)
	if err != nil {
		return nil, err
	}
	f, err := open(w, name, named)
	if err != nil {
		return nil, withLookalike(w, name, err)
	}
	if f.misnamed() {
		f.Close()
		return nil, fmt.Errorf("%s is valid UTF-8, which %s would garble; leave out encoding", name, named)
	}
	return f, nil
}

// misnamed reports whether the file is UTF-8 text that the named encoding would read as something else. An
// edit would leave it in two encodings, and a secret in it would be garbled so that the host could not mask it.
func (f *file) misnamed() bool {
	if f.encoding == (charset.Encoding{}) || f.encoding.HasMark() || isSevenBit(f.encoding) || !beginsAsUTF8(f.head, sniffSize) {
		return false
	}
	data, err := f.bytes(maxWhole)
	return err == nil && beginsAsUTF8(data, maxWhole) && (utf8.RuneCount(data) < len(data) || !bytes.Equal(f.encoding.Decode(f.head), f.head))
}

func open(w *sdk.WorkspaceFS, name string, named charset.Encoding) (*file, error) {
	opened, err := w.Open(name)
	if err != nil {
		return nil, err
	}
	f := &file{name: name, named: named}
	f.source, _ = opened.(source)
	f.info, err = opened.Stat()
	switch {
	case err != nil:
	case f.info.IsDir():
		err = fmt.Errorf("%s is a folder; use list_files", name)
	case !f.info.Mode().IsRegular():
		err = fmt.Errorf("%s is not an ordinary file", name)
	default:
		f.head, err = f.bytes(sniffSize)
	}
	if err != nil {
		opened.Close()
		return nil, err
	}
	f.encoding = named.For(f.head)
	return f, nil
}

// bytes returns the file's content, or its first limit bytes.
func (f *file) bytes(limit int64) ([]byte, error) {
	data := make([]byte, min(f.info.Size(), limit))
	_, err := io.ReadFull(io.NewSectionReader(f, 0, limit), data)
	return data, err
}

// linksNote returns a warning for the result of replacing the file, if other hard links keep the old content.
func (f *file) linksNote() string {
	n := sdk.OtherLinks(f.info)
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" The old text remains under %s to this file.", count(n, "other hard link"))
}

// withLookalike adds a hint to the error for a missing file, if another file's name looks the same. A Mac's
// screenshots, for one, have a narrow space in their names. The hint is escaped, so that a model can copy it.
func withLookalike(w *sdk.WorkspaceFS, name string, err error) error {
	for missing := err; errors.Is(missing, fs.ErrNotExist) && name != path.Dir(name); name = path.Dir(name) {
		var entries []fs.DirEntry
		entries, missing = w.ReadDir(path.Dir(name))
		base := path.Base(name)
		look := norm.NFKC.String(base)
		for _, entry := range entries {
			if entry.Name() != base && norm.NFKC.String(entry.Name()) == look {
				return fmt.Errorf("%w, but there is %+q", err, path.Join(path.Dir(name), entry.Name()))
			}
		}
	}
	return err
}
