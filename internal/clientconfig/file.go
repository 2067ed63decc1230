// Package clientconfig reads and edits the files in which MCP clients list their servers: those of Claude Code, Claude
// Desktop, Cursor, VS Code and Gemini CLI.
//
// People copy entries from one client to another, so one reader takes every client's fields and variables in any file.
// The files hold credentials, and may come from strangers. So no error quotes a value, and nothing here starts a program
// or reads a variable's value.
package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
)

const (
	// maxSize leaves room for Claude Code's own file, which also holds the history of every project.
	maxSize      = 32 << 20
	maxEntries   = 200
	maxEntrySize = 64 << 10
	// maxEnvVariables limits an envFile, each of whose variables becomes a secret.
	maxEnvVariables = 500
)

// A File is a client's configuration.
type File struct {
	// Path is the path that the file was read from.
	Path string
	// Client is the client that keeps a file in that place, or nil.
	Client *Client
	// Workspace is the absolute path of the folder that the entries' relative paths start from.
	Workspace string
	// Entries are the servers that the file gives the project, in the file's order.
	Entries []Entry
	// Original is the file's content as it was read. It is nil for a file that does not exist yet.
	Original []byte

	doc      document
	encoding charset.Encoding
}

// Read reads a client's file for the project in the folder project, which is absolute. A fault in one entry is recorded
// in that entry. A fault in the file as a whole is an [*Error].
func Read(path, project string) (*File, error) {
	data, err := hostfs.ReadSmall(path, maxSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, project, append([]byte{}, data...))
}

// Open is like [Read], but takes a missing file for an empty one.
func Open(path, project string) (*File, error) {
	f, err := Read(path, project)
	if errors.Is(err, fs.ErrNotExist) {
		return Parse(path, project, nil)
	}
	return f, err
}

// Parse is [Read] for a file with the content data.
func Parse(path, project string, data []byte) (*File, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	client, workspace := recognize(abs)
	f := &File{
		Path: path, Client: client, Workspace: cmp.Or(workspace, project), Original: data,
		doc: document{path: path}, encoding: charset.Encoding{}.For(data),
	}
	if err := f.doc.parse(f.encoding.Decode(data)); err != nil {
		return nil, err
	}
	if err := f.readEntries(); err != nil {
		return nil, err
	}
	if len(f.Entries) > 0 {
		f.restrictions().apply(f.Entries)
	}
	return f, nil
}

// sections returns the paths of the objects that may list servers. Where two list one name, the first wins.
func (f *File) sections() [][]string {
	sections := [][]string{{"mcpServers"}, {"servers"}, {"mcp", "servers"}, {"mcp.servers"}, {"settings", "mcp", "servers"}, {"settings", "mcp.servers"}}
	if own := f.ownProject(); own != nil {
		return slices.Insert(sections, 0, append(own, "mcpServers"))
	}
	return sections
}

// ownProject returns the path of the project's own settings in Claude Code's file for the user, or nil.
func (f *File) ownProject() []string {
	workspace := hostfs.RealPath(f.Workspace)
	for _, m := range f.doc.root.at("projects").members() {
		// Only the workspace's links are resolved, since the file may name hundreds of folders on slow disks.
		if dir := filepath.Clean(m.name); dir == f.Workspace || dir == workspace {
			return []string{"projects", m.name}
		}
	}
	return nil
}

func (f *File) readEntries() error {
	for _, section := range f.sections() {
		n := f.doc.root.at(section...)
		if !n.absent() && !n.is('{') {
			return f.doc.errorAt(n.StartOffset, fmt.Sprintf("%q must be an object, with a member for each server", section[len(section)-1]))
		}
		members := n.members()
		if len(f.Entries)+len(members) > maxEntries {
			return f.doc.errorAt(n.StartOffset, fmt.Sprintf("there are more than %d servers; split the file", maxEntries))
		}
		for _, m := range members {
			overridden := n.at(m.name) != m.value || slices.ContainsFunc(f.Entries, func(e Entry) bool { return e.Name == m.name })
			if !overridden {
				f.Entries = append(f.Entries, f.readEntry(section, m))
			}
		}
	}
	return nil
}

// Inputs returns the ids of the values that VS Code asks the user for.
func (f *File) Inputs() (ids []string) {
	for _, input := range f.doc.root.at("inputs").elements() {
		if id, ok := input.value.at("id").scalar(); ok {
			ids = append(ids, id)
		}
	}
	return ids
}
