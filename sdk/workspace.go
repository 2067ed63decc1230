package sdk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strconv"
	"sync/atomic"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// A WorkspaceFS is the folders that a plugin is granted, as an [fs.ReadFileFS], [fs.ReadDirFS] and
// [fs.StatFS]. Names are relative to the first root; "@2/name" is in the second, and so on. It is
// safe for concurrent use, and works until its call ends.
type WorkspaceFS struct{ ctx context.Context }

// Workspace returns the workspace of the call that ctx came with. It needs the `workspace:read`
// permission, or `workspace:write` to change anything.
func Workspace(ctx context.Context) *WorkspaceFS { return &WorkspaceFS{ctx} }

// A WorkspaceRoot is one granted folder.
type WorkspaceRoot struct {
	// Name is the root's name in the workspace: "@1", "@2" and so on. The first is also ".".
	Name string
	// Folder is the last part of the root's path on the host.
	Folder   string
	Writable bool
}

// Roots lists the granted folders in the composition's order.
func (w *WorkspaceFS) Roots() ([]WorkspaceRoot, error) {
	var reply wire.WorkspaceRoots
	if err := guest.Invoke(w.ctx, wire.MethodWorkspaceRoots, &wire.Empty{}, &reply); err != nil {
		return nil, err
	}
	roots := make([]WorkspaceRoot, len(reply.GetRoots()))
	for i, r := range reply.GetRoots() {
		roots[i] = WorkspaceRoot{Name: "@" + strconv.Itoa(i+1), Folder: string(r.GetFolder()), Writable: r.GetWritable()}
	}
	return roots, nil
}

// read fetches a range of each named file. The host may answer for fewer files, but always for the first.
func (w *WorkspaceFS) read(op string, offset, limit int64, names ...string) ([]*wire.WorkspaceFile, error) {
	req := &wire.WorkspaceRead{Offset: offset, Limit: limit}
	for _, name := range names {
		req.Paths = append(req.Paths, []byte(name))
	}
	var reply wire.WorkspaceFiles
	if err := guest.Invoke(w.ctx, wire.MethodWorkspaceRead, req, &reply); err != nil {
		return nil, &fs.PathError{Op: op, Path: names[0], Err: err}
	}
	return reply.GetFiles(), nil
}

// Stat describes the named file, or what it links to.
func (w *WorkspaceFS) Stat(name string) (fs.FileInfo, error) {
	files, err := w.read("stat", 0, 0, name)
	if err != nil {
		return nil, err
	}
	return workspaceInfo{files[0]}, nil
}

// Open opens a file or a folder. A file is also an [io.Seeker] and an [io.ReaderAt], and is fetched
// in parts; a part of a file that has changed since Open is an [ErrConflict].
func (w *WorkspaceFS) Open(name string) (fs.File, error) {
	files, err := w.read("open", 0, 0, name)
	if err != nil {
		return nil, err
	}
	info := workspaceInfo{files[0]}
	if info.IsDir() {
		return &workspaceDir{w: w, name: name, info: info}, nil
	}
	return &workspaceFile{io.NewSectionReader(&workspaceParts{w: w, name: name, info: info}, 0, info.Size()), info}, nil
}

// ReadFile returns the whole of a file.
func (w *WorkspaceFS) ReadFile(name string) ([]byte, error) {
	files, err := w.read("read", 0, wire.WorkspacePart, name)
	if err != nil {
		return nil, err
	}
	info, first := workspaceInfo{files[0]}, files[0].GetData()
	if len(first) < wire.WorkspacePart {
		return first, nil
	}
	data := make([]byte, info.Size())
	if _, err := (&workspaceParts{w: w, name: name, info: info, part: first}).ReadAt(data, 0); err != nil {
		return nil, err
	}
	return data, nil
}

// A FileHead is the start of a file, or why it could not be read.
type FileHead struct {
	Data []byte
	// Size is the size of the whole file, of which Data may be only a part.
	Size int64
	Err  error
}

// ReadHeads yields each name in turn with up to limit bytes of its file, and at most 4 MiB. It
// fetches many files in one round trip.
func (w *WorkspaceFS) ReadHeads(names []string, limit int) iter.Seq2[string, FileHead] {
	const batch = 512
	return func(yield func(string, FileHead) bool) {
		for rest := names; len(rest) > 0; {
			files, err := w.read("read", 0, int64(limit), rest[:min(len(rest), batch)]...)
			if err != nil {
				files = []*wire.WorkspaceFile{nil}
			}
			for i, f := range files {
				if !yield(rest[i], FileHead{Data: f.GetData(), Size: f.GetSize(), Err: err}) {
					return
				}
			}
			rest = rest[len(files):]
		}
	}
}

// ReadDir lists a folder's entries, sorted by name, without those that the plugin may not read.
func (w *WorkspaceFS) ReadDir(name string) ([]fs.DirEntry, error) {
	var entries []fs.DirEntry
	for req := (&wire.WorkspaceList{Path: []byte(name)}); ; {
		var reply wire.WorkspaceFiles
		if err := guest.Invoke(w.ctx, wire.MethodWorkspaceList, req, &reply); err != nil {
			return entries, &fs.PathError{Op: "list", Path: name, Err: err}
		}
		for _, f := range reply.GetFiles() {
			entries, req.After = append(entries, fs.FileInfoToDirEntry(workspaceInfo{f})), f.GetName()
		}
		if !reply.GetMore() {
			return entries, nil
		}
	}
}

// A FileDigest stands for a file's content.
type FileDigest string

// NoFile is the digest of a file that does not exist.
const NoFile FileDigest = wire.WorkspaceAbsent

// DigestOf returns the digest of a file that holds data.
func DigestOf(data []byte) FileDigest {
	return FileDigest(fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
}

// WriteFile creates or replaces a file atomically, and makes the folders above it. A file that exists
// keeps its mode.
func (w *WorkspaceFS) WriteFile(name string, data []byte) error { return w.WriteFileIf(name, data, "") }

var uploads atomic.Uint64

// WriteFileIf is like WriteFile, but fails with [ErrConflict] unless the file still has the digest
// given as was. An empty digest sets no condition.
func (w *WorkspaceFS) WriteFileIf(name string, data []byte, was FileDigest) error {
	req := &wire.WorkspaceChange{Path: []byte(name), IfDigest: []byte(was), Upload: uploads.Add(1), More: true}
	for req.More {
		n := min(len(data), wire.WorkspacePart)
		req.Data, data = data[:n], data[n:]
		req.More = len(data) > 0
		if err := guest.Invoke(w.ctx, wire.MethodWorkspaceWrite, req, &wire.Empty{}); err != nil {
			return &fs.PathError{Op: "write", Path: name, Err: err}
		}
		req.Offset += int64(n)
	}
	return nil
}

// Remove deletes a file, a link or an empty folder.
func (w *WorkspaceFS) Remove(name string) error { return w.RemoveIf(name, "") }

// RemoveIf is like Remove, with the condition of [WorkspaceFS.WriteFileIf].
func (w *WorkspaceFS) RemoveIf(name string, was FileDigest) error {
	req := &wire.WorkspaceChange{Path: []byte(name), IfDigest: []byte(was)}
	if err := guest.Invoke(w.ctx, wire.MethodWorkspaceRemove, req, &wire.Empty{}); err != nil {
		return &fs.PathError{Op: "remove", Path: name, Err: err}
	}
	return nil
}
