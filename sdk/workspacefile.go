package sdk

import (
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/wire"
)

type workspaceInfo struct{ f *wire.WorkspaceFile }

func (i workspaceInfo) Name() string       { return string(i.f.GetName()) }
func (i workspaceInfo) Size() int64        { return i.f.GetSize() }
func (i workspaceInfo) Mode() fs.FileMode  { return fs.FileMode(i.f.GetMode()) }
func (i workspaceInfo) ModTime() time.Time { return time.Unix(0, i.f.GetModified()) }
func (i workspaceInfo) IsDir() bool        { return i.Mode().IsDir() }
func (i workspaceInfo) Sys() any           { return nil }

// OtherLinks returns how many more hard links lead to the workspace's file that info describes. A write
// replaces the file under one name, so these others keep the old content.
func OtherLinks(info fs.FileInfo) int {
	described, _ := info.(workspaceInfo)
	return int(described.f.GetOtherLinks())
}

// A workspaceFile is an open file of the workspace. The host keeps nothing open for it, so Close does nothing.
type workspaceFile struct {
	*io.SectionReader
	info workspaceInfo
}

func (f *workspaceFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *workspaceFile) Close() error               { return nil }

// workspaceParts fetches a file from the host in parts. It reads ahead, so that small reads do not each cost a round trip.
type workspaceParts struct {
	w    *WorkspaceFS
	name string
	info workspaceInfo

	mu    sync.Mutex
	start int64
	part  []byte
}

// ReadAt never returns io.EOF, because its callers ask only for ranges within the file's size.
func (r *workspaceParts) ReadAt(p []byte, offset int64) (int, error) {
	const readAhead = 256 << 10
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for n < len(p) {
		at := offset + int64(n)
		if at < r.start || at >= r.start+int64(len(r.part)) {
			files, err := r.w.read("read", at, int64(max(len(p)-n, readAhead)), r.name)
			if err != nil {
				return n, err
			}
			f := files[0]
			if f.GetSize() != r.info.Size() || f.GetModified() != r.info.f.GetModified() || len(f.GetData()) == 0 {
				return n, &fs.PathError{Op: "read", Path: r.name, Err: ErrConflict}
			}
			r.start, r.part = at, f.GetData()
		}
		n += copy(p[n:], r.part[at-r.start:])
	}
	return n, nil
}

type workspaceDir struct {
	w      *WorkspaceFS
	name   string
	info   workspaceInfo
	listed bool
	rest   []fs.DirEntry
}

func (d *workspaceDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *workspaceDir) Close() error               { return nil }

func (d *workspaceDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.name, Err: errors.New("it is a folder")}
}

func (d *workspaceDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if !d.listed {
		entries, err := d.w.ReadDir(d.name)
		if err != nil {
			return nil, err
		}
		d.rest, d.listed = entries, true
	}
	if n > 0 && len(d.rest) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.rest) {
		n = len(d.rest)
	}
	entries := d.rest[:n:n]
	d.rest = d.rest[n:]
	return entries, nil
}
