// Package tree pins a folder of files, such as an installed MCP server, as one
// blob, and makes the copies of it that programs run from.
//
// Invariants:
//   - A tree has one archive. It holds paths, contents, links and whether a file
//     is executable, and nothing of the machine: no times, owners or umask.
//   - No path or link in an archive leads out of the tree.
//   - A copy is handed out only just after it has hashed to its digest.
//
// An archive is the line "frockhost tree 1", then each file in the byte order of
// the paths: its kind (1 byte), the lengths of its path and content (2 and 4
// bytes, big-endian), the path and the content. A link's content is its target.
// Folders are implied. Unlike tar, this leaves an encoder no choice that a
// release of Go could change, and every lock with it.
package tree

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

const (
	magic     = "frockhost tree "
	firstLine = magic + "1\n"
	maxPath   = 4096
)

type kind byte

const (
	plain      kind = 'f'
	executable kind = 'x'
	link       kind = 'l'
)

// A header is the start of an entry in an archive. It has a fixed size, and the path and the content follow it.
type header struct {
	Kind     kind
	PathSize uint16
	Size     uint32
}

const headerSize = 7

// An entry is one file or symbolic link in an archive.
type entry struct {
	path   string // path is relative to the tree, with forward slashes.
	kind   kind
	size   int64
	target string // target is set only for a link.
}

func validPath(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= maxPath && !strings.ContainsAny(name, "\\\x00")
}

// staysInside reports whether a link at name leads to a place in the tree. It accepts only a clean target, in
// which ".." comes first and so climbs real folders, not links. That is why a chain of accepted links cannot
// lead out either.
func staysInside(name, target string) bool {
	return target == path.Clean(target) && !path.IsAbs(target) && len(target) <= maxPath &&
		!strings.ContainsAny(target, "\\\x00") && fs.ValidPath(path.Join(path.Dir(name), target))
}

// Check reads a whole archive, and fails if it is malformed or unsafe.
func Check(archive io.Reader) error {
	return read(archive, func(entry, io.Reader) error { return nil })
}

// Walk calls visit with the path and the content of each file in an archive. A link's content is its target.
func Walk(archive io.Reader, visit func(name string, content io.Reader) error) error {
	return read(archive, func(e entry, content io.Reader) error { return visit(e.path, content) })
}

// read calls visit with each entry of an archive, and refuses an archive that is malformed or unsafe. The
// content reader is valid only during that call.
func read(archive io.Reader, visit func(e entry, content io.Reader) error) error {
	r := bufio.NewReaderSize(archive, 64<<10)
	switch line, _ := r.ReadSlice('\n'); {
	case string(line) == firstLine:
	case strings.HasPrefix(string(line), magic):
		return errors.New("the archive is of a newer format than this frockhost reads; upgrade frockhost")
	default:
		return errors.New("the artifact is not an archive of a folder")
	}
	seen, last := map[string]bool{}, ""
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		e, err := readEntry(r)
		if err != nil {
			return fmt.Errorf("the archive is damaged after %q: %w", last, err)
		}
		if e.path <= last {
			return fmt.Errorf("the archive has %q out of order", e.path)
		}
		for dir := path.Dir(e.path); dir != "."; dir = path.Dir(dir) {
			if seen[dir] {
				return fmt.Errorf("the archive has %q inside a file or link", e.path)
			}
		}
		seen[e.path], last = true, e.path

		content := &io.LimitedReader{R: r, N: e.size}
		if e.kind == link {
			content.R = strings.NewReader(e.target)
		}
		if err := visit(e, content); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, content, content.N); err != nil {
			return fmt.Errorf("the archive ends inside %q: %w", e.path, err)
		}
	}
}

// readEntry reads an entry's header, its path and a link's target. It leaves a file's content unread.
func readEntry(r io.Reader) (entry, error) {
	var h header
	if err := binary.Read(r, binary.BigEndian, &h); err != nil {
		return entry{}, err
	}
	name := make([]byte, h.PathSize)
	if _, err := io.ReadFull(r, name); err != nil {
		return entry{}, err
	}
	e := entry{path: string(name), kind: h.Kind, size: int64(h.Size)}
	switch {
	case !validPath(e.path):
		return entry{}, fmt.Errorf("%.200q is not a path inside the tree", e.path)
	case e.kind == plain || e.kind == executable:
		return e, nil
	case e.kind != link || e.size > maxPath:
		return entry{}, fmt.Errorf("%q is neither a file nor a link", e.path)
	}
	target := make([]byte, e.size)
	if _, err := io.ReadFull(r, target); err != nil {
		return entry{}, err
	}
	e.target = string(target)
	if !staysInside(e.path, e.target) {
		return entry{}, fmt.Errorf("the link %q leads out of the tree", e.path)
	}
	return e, nil
}
