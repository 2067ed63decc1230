package sdktest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// Workspace fakes the workspace binding with real folders, such as the test's TempDir. Every root
// is writable, and nothing in one is protected.
func Workspace(first string, more ...string) Binding {
	return &fakeWorkspace{dirs: append([]string{first}, more...), uploads: map[uint64][]byte{}}
}

type fakeWorkspace struct {
	dirs []string

	mu      sync.Mutex // mu makes the fake serve one request at a time.
	uploads map[uint64][]byte
}

func (*fakeWorkspace) name() string { return "workspace" }

func (f *fakeWorkspace) serve(_ context.Context, op string, req *wire.Request) (proto.Message, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch op {
	case "roots":
		reply := &wire.WorkspaceRoots{}
		for _, dir := range f.dirs {
			reply.Roots = append(reply.Roots, &wire.WorkspaceRoot{Folder: []byte(filepath.Base(dir)), Writable: true})
		}
		return reply, nil
	case "read":
		return f.read(req)
	case "list":
		return f.list(req)
	case "write", "remove":
		return &wire.Empty{}, f.change(op, req)
	}
	return nil, req.Unknown()
}

// inRoot finds the root that a workspace path lies in, and calls do with that root and the path within it.
func (f *fakeWorkspace) inRoot(given []byte, do func(root *os.Root, name string) error) error {
	dir, name := f.dirs[0], string(given)
	for i, root := range f.dirs {
		below, err := filepath.Rel(root, name)
		if err == nil && filepath.IsAbs(name) && filepath.IsLocal(below) {
			name = path.Join("@"+strconv.Itoa(i+1), filepath.ToSlash(below))
		}
	}
	if !fs.ValidPath(name) {
		return wire.Errorf(wire.CodeDenied, `a path is in the workspace, and has no ".." or empty part`)
	}
	first, rest, _ := strings.Cut(name, "/")
	if digits, ok := strings.CutPrefix(first, "@"); ok {
		if n, err := strconv.Atoi(digits); err == nil && 1 <= n && n <= len(f.dirs) {
			dir, name = f.dirs[n-1], path.Clean(rest)
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = do(root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return wire.Errorf(wire.CodeNotFound, "there is no such file or folder")
	}
	return err
}

func describeFile(info fs.FileInfo) *wire.WorkspaceFile {
	return &wire.WorkspaceFile{Name: []byte(info.Name()), Size: info.Size(), Mode: uint32(info.Mode()), Modified: info.ModTime().UnixNano()}
}

// read answers only for the first path of a request, as a real host may.
func (f *fakeWorkspace) read(req *wire.Request) (proto.Message, error) {
	var read wire.WorkspaceRead
	if err := req.Decode(&read); err != nil {
		return nil, err
	}
	reply := &wire.WorkspaceFiles{}
	return reply, f.inRoot(read.GetPaths()[0], func(root *os.Root, name string) error {
		info, err := root.Stat(name)
		if err != nil {
			return err
		}
		file := describeFile(info)
		reply.Files = append(reply.Files, file)
		if read.GetLimit() == 0 {
			return nil
		}
		data, err := root.ReadFile(name)
		data = data[min(read.GetOffset(), int64(len(data))):]
		file.Data = data[:min(read.GetLimit(), wire.WorkspacePart, int64(len(data)))]
		return err
	})
}

func (f *fakeWorkspace) list(req *wire.Request) (proto.Message, error) {
	var list wire.WorkspaceList
	if err := req.Decode(&list); err != nil {
		return nil, err
	}
	reply := &wire.WorkspaceFiles{}
	return reply, f.inRoot(list.GetPath(), func(root *os.Root, name string) error {
		entries, err := fs.ReadDir(root.FS(), name)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil {
				reply.Files = append(reply.Files, describeFile(info))
			}
		}
		return err
	})
}

func (f *fakeWorkspace) change(op string, req *wire.Request) error {
	var c wire.WorkspaceChange
	if err := req.Decode(&c); err != nil {
		return err
	}
	data := append(f.uploads[c.GetUpload()], c.GetData()...)
	if c.GetMore() {
		f.uploads[c.GetUpload()] = data
		return nil
	}
	delete(f.uploads, c.GetUpload())
	return f.inRoot(c.GetPath(), func(root *os.Root, name string) error {
		digest := sdk.NoFile
		if old, err := root.ReadFile(name); err == nil {
			digest = sdk.DigestOf(old)
		}
		if want := sdk.FileDigest(c.GetIfDigest()); want != "" && want != digest {
			return wire.Errorf(wire.CodeConflict, "%v", sdk.ErrConflict)
		}
		if op == "remove" {
			return root.Remove(name)
		}
		if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
			return err
		}
		return root.WriteFile(name, data, 0o666)
	})
}
