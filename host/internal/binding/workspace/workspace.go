// Package workspace is the binding through which a package reads and writes files.
//
//   - A path is resolved one name at a time from open folders, and this package follows links itself. So every
//     rule is applied to where a file really is.
//   - The file that is opened must be the very file that the rules were applied to, or the request fails.
//   - A file is replaced by rename and never written in place, so a hard link gives no way to write another
//     file.
//   - Nothing about the disk is remembered between requests, except which files are hard links to hidden ones.
package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/wire"
)

// Kind is the workspace binding.
var Kind = binding.Kind{
	Name: "workspace",
	Grant: func(env *binding.Env) (any, bool) {
		roots := env.Package.Grants.Workspace
		return roots, len(roots) > 0
	},
	Open: func(env *binding.Env) (binding.Service, error) { return &service{env: env}, nil },

	Repeatable: []string{"read", "list"},
	Wanted:     wanted,
}

type service struct {
	env     *binding.Env
	uploads uploads
	aliases protect.Aliases
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	reply, err := s.serve(ctx, use)
	return reply, withoutHostPaths(err)
}

func (s *service) serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	switch use.Op {
	case "roots":
		reply := &wire.WorkspaceRoots{}
		for _, g := range s.roots(use.Call.Isolation, nil) {
			reply.Roots = append(reply.Roots, &wire.WorkspaceRoot{Folder: []byte(filepath.Base(g.Granted)), Writable: g.Write})
		}
		return reply, nil
	case "read":
		return s.read(use)
	case "list":
		return s.list(use)
	case "write":
		return &wire.Empty{}, s.write(ctx, use)
	case "remove":
		return &wire.Empty{}, s.remove(ctx, use)
	}
	return nil, use.Unknown()
}

// roots returns the package's granted folders as a sub-agent's isolation changes them: read-only, or moved into
// its worktree. A call of a read-only tool still sees them as writable, since [binding.Use.Effect] refuses its
// writes.
func (s *service) roots(isolation caller.Isolation, protected []protect.Path) []fsgrant.Root {
	return fsgrant.Roots(s.env.Package.Grants.Workspace, protected, isolation.ReadOnly, isolation.Tree)
}

func (s *service) Close() { s.uploads.dropAll() }

var (
	errNotFound = wire.Errorf(wire.CodeNotFound, "there is no such file or folder")
	errSwapped  = wire.Errorf(wire.CodeConflict, "it was replaced while it was being opened; try again")
)

// withoutHostPaths strips the host's absolute path from a file system error, and keeps only the cause. The SDK
// adds the path as the package gave it.
func withoutHostPaths(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errNotFound
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}
