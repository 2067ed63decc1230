package js

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"

	"github.com/frockhost/frockhost/sdk"
)

type fileRange struct {
	Path  string
	Range *byteRange
}

type byteRange struct {
	Offset int64
	Length *int64
}

func readFile(ctx context.Context, r fileRange) ([]byte, error) {
	if r.Range == nil {
		return sdk.Workspace(ctx).ReadFile(r.Path)
	}
	length := int64(math.MaxInt64)
	if r.Range.Length != nil {
		length = *r.Range.Length
	}
	if r.Range.Offset < 0 || length < 0 {
		return nil, &fs.PathError{Op: "read", Path: r.Path, Err: errors.New("offset and length must be 0 or more")}
	}
	f, err := sdk.Workspace(ctx).Open(r.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if file, ok := f.(io.Seeker); ok { // A folder cannot seek, and reading it then gives the clearer error.
		if _, err := file.Seek(r.Range.Offset, io.SeekStart); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(f, length))
}

type fileChange struct {
	Path        string
	Data        *content // Data is nil when the file is to be removed.
	Encoding    string
	Conditional bool
	Was         *content // Was is what the file must still hold, or nil if the file must not exist.
}

func (c fileChange) condition() sdk.FileDigest {
	switch {
	case !c.Conditional:
		return ""
	case c.Was == nil:
		return sdk.NoFile
	}
	return sdk.DigestOf(c.Was.Bytes)
}

func writeFile(ctx context.Context, c fileChange) error {
	if err := c.encodeText(ctx); err != nil {
		return err
	}
	return sdk.Workspace(ctx).WriteFileIf(c.Path, c.Data.Bytes, c.condition())
}

func removeFile(ctx context.Context, c fileChange) error {
	if err := c.encodeText(ctx); err != nil {
		return err
	}
	return sdk.Workspace(ctx).RemoveIf(c.Path, c.condition())
}

type fileInfo struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

func describeFile(info fs.FileInfo) fileInfo {
	f := fileInfo{Name: info.Name(), Type: "other", Size: info.Size(), Modified: info.ModTime().UnixMilli()}
	switch info.Mode().Type() {
	case 0:
		f.Type = "file"
	case fs.ModeDir:
		f.Type = "directory"
	case fs.ModeSymlink:
		f.Type = "symlink"
	}
	return f
}

func statFile(ctx context.Context, path string) (fileInfo, error) {
	info, err := sdk.Workspace(ctx).Stat(path)
	if err != nil {
		return fileInfo{}, err
	}
	return describeFile(info), nil
}

func listFolder(ctx context.Context, path string) ([]fileInfo, error) {
	entries, err := sdk.Workspace(ctx).ReadDir(path)
	if err != nil {
		return nil, err
	}
	files := make([]fileInfo, len(entries))
	for i, e := range entries {
		info, err := e.Info()
		if err != nil {
			return nil, err
		}
		files[i] = describeFile(info)
	}
	return files, nil
}

type root struct {
	Name     string `json:"name"`
	Folder   string `json:"folder"`
	Writable bool   `json:"writable"`
}

func listRoots(ctx context.Context, _ none) ([]root, error) {
	roots, err := sdk.Workspace(ctx).Roots()
	return convert(roots, func(r sdk.WorkspaceRoot) root { return root(r) }), err
}
