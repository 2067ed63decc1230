package workspace

import (
	"bytes"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/needle"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxSifted     = 256 << 10 // bytes of one file
	maxSiftedPage = 32 << 20  // bytes of all the files in a page of a list
	maxCleared    = 1 << 15   // names in a page of a list
)

// A sieve clears the files of a folder that a search has no need to see.
//
// Most files hold no match, and to describe each one and send it to the package costs three times as much as
// reading it. So a list can name the needles of a search, and the host reads the small files where they are.
//
//   - A file is cleared only if the package could have read it, and if it is UTF-8 text with no needle. So the
//     package learns nothing that it could not have learnt by reading.
//   - On any doubt a file is not cleared, and is judged and listed like any other.
//   - A file that gains a needle changes the reply, so speculation sees it.
type sieve struct {
	needles needle.Set
	place   *place   // inside the folder
	dir     *os.File // the folder
	prefix  string   // of its files' paths in the root
	buffer  []byte

	read, cleared int // bytes and files so far
}

// A dirent is a name in a folder, and whether the folder says that it is a regular file.
type dirent struct {
	name    string
	regular bool
}

func newSieve(req *wire.WorkspaceList, p *place, dir *os.File) (*sieve, error) {
	texts := req.GetNeedles()
	if len(texts) > needle.MaxTexts || slices.ContainsFunc(texts, func(text []byte) bool { return len(text) > needle.MaxLength }) {
		return nil, wire.Errorf(wire.CodeMalformed, "a list takes at most %d needles of %d bytes", needle.MaxTexts, needle.MaxLength)
	}
	s := &sieve{needles: needle.Set{Texts: texts, Fold: req.GetFoldCase()}, place: p, dir: dir}
	if len(p.names) > 0 {
		s.prefix = p.path() + "/"
	}
	return s, nil
}

// full reports whether the sieve has done as much as one request may.
func (s *sieve) full() bool { return s.read >= maxSiftedPage || s.cleared == maxCleared }

func (s *sieve) clears(entry dirent) bool {
	if len(s.needles.Texts) == 0 || !entry.regular || len(s.place.names) > maxDepth || s.place.root.rules.MayRead(s.prefix+entry.name, nil) != nil {
		return false
	}
	text, ok := s.readSmall(entry.name)
	s.read += len(text)
	if !ok || s.needles.MayBeIn(text) || bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text) {
		return false
	}
	s.cleared++
	return true
}
