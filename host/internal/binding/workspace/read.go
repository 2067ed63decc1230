package workspace

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/wire"
)

// Everything that a package learns of the disk comes through the read and list operations. These limits bound
// the work of one such request.

const (
	// maxBatch is the most files that one read returns.
	maxBatch = 1024
	// maxPage is the most entries that one list returns.
	maxPage = 8192
)

func describe(name string, info fs.FileInfo) *wire.WorkspaceFile {
	return &wire.WorkspaceFile{
		Name: []byte(name), Size: info.Size(), Mode: uint32(info.Mode()), Modified: info.ModTime().UnixNano(), OtherLinks: otherLinks(info),
	}
}

func (s *service) read(use *binding.Use) (*wire.WorkspaceFiles, error) {
	var req wire.WorkspaceRead
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	if req.GetOffset() < 0 || req.GetLimit() < 0 {
		return nil, wire.Errorf(wire.CodeMalformed, "the offset or the limit is negative")
	}
	v := s.view(use, fsgrant.Hidden(s.env.Latest(), s.env.StateDir, s.env.Private...))
	defer v.close()
	files := batch{view: v}
	defer files.close()
	reply, size := &wire.WorkspaceFiles{}, 0
	for i, name := range req.GetPaths() {
		if i == maxBatch || size >= wire.WorkspacePart {
			break
		}
		file, err := files.read(string(name), req.GetOffset(), min(req.GetLimit(), wire.WorkspacePart))
		if err != nil && i == 0 {
			return nil, err
		} else if err != nil {
			// A request for several files is answered only up to the first file that cannot be read. The package
			// then asks again, starting at that file, and so gets its error, which is logged if it is a refusal.
			break
		}
		reply.Files, size = append(reply.Files, file), size+len(file.Data)
	}
	return reply, nil
}

// read reads up to limit bytes from offset in the file that p leads to. name is the file's path as the package
// gave it.
func (p *place) read(name string, offset, limit int64) (*wire.WorkspaceFile, error) {
	if limit == 0 && p.info != nil {
		return describe(path.Base(name), p.info), nil
	}
	f, err := p.open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	file := describe(path.Base(name), p.info)
	file.Data = make([]byte, min(limit, max(file.Size-offset, 0)))
	n, err := f.ReadAt(file.Data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	file.Data = file.Data[:n]
	return file, nil
}

func (s *service) list(use *binding.Use) (*wire.WorkspaceFiles, error) {
	var req wire.WorkspaceList
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	v := s.view(use, fsgrant.Hidden(s.env.Latest(), s.env.StateDir, s.env.Private...))
	defer v.close()
	p, err := v.find(string(req.GetPath()), true)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.enter(); err != nil {
		return nil, err
	}
	dir, err := p.dir().Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := direntsOf(dir)
	if err != nil {
		return nil, err
	}
	after := string(req.GetAfter())
	entries = slices.DeleteFunc(entries, func(e dirent) bool { return e.name <= after })
	slices.SortFunc(entries, func(a, b dirent) int { return strings.Compare(a.name, b.name) })
	filter, err := newSearchFilter(&req, p, dir)
	if err != nil {
		return nil, err
	}
	return p.page(entries, filter), nil
}

// page returns as many of a folder's entries, from the first on, as fit in one reply.
func (p *place) page(entries []dirent, filter *searchFilter) *wire.WorkspaceFiles {
	reply := &wire.WorkspaceFiles{}
	for _, entry := range entries {
		p.name = entry.name
		switch {
		case len(reply.Files) == maxPage || filter.full():
			reply.More = true
			return reply
		case filter.rulesOut(entry):
			reply.Cleared = append(append(reply.Cleared, '/'), entry.name...)
		case p.look() == nil && p.info != nil:
			reply.Files = append(reply.Files, describe(entry.name, p.info))
		}
	}
	return reply
}
