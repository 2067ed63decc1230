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
	// maxFilteredFile is the size in bytes of the largest file that a searchFilter reads.
	maxFilteredFile = 256 << 10
	// maxFilteredPage is how many bytes a searchFilter reads for one page of a list.
	maxFilteredPage = 32 << 20
	// maxCleared is how many files a searchFilter rules out in one page of a list.
	maxCleared = 1 << 15
)

// A searchFilter rules out the files of a folder that cannot match a search.
//
// Most files hold no match, and describing each one and sending it to the package costs three times as much as
// reading it. So a list request can name needles, which are texts of which every match contains one, and the
// host looks for them in the small files itself. The reply lists a file that was ruled out only by name, as
// cleared.
//
//   - A file is ruled out only if the package could have read it, and if it is UTF-8 text with no needle. So
//     the package learns nothing that it could not have learnt by reading.
//   - On any doubt a file is not ruled out, and is checked and listed like any other.
//   - A file that gains a needle changes the reply, so a search that was run ahead of time is seen to be stale.
type searchFilter struct {
	needles needle.Set
	// place is the resolved path of the folder that is being listed, with the grant's rules for it.
	place *place
	// dir is the open folder that is being listed.
	dir *os.File
	// prefix is the folder's path in its root with a final slash, or "" for the root itself.
	prefix string
	buffer []byte

	// read counts the bytes read so far, and cleared counts the files ruled out.
	read, cleared int
}

// A dirent is a name in a folder, and whether the folder's listing says that it is a regular file.
type dirent struct {
	name    string
	regular bool
}

func newSearchFilter(req *wire.WorkspaceList, p *place, dir *os.File) (*searchFilter, error) {
	texts := req.GetNeedles()
	if len(texts) > needle.MaxTexts || slices.ContainsFunc(texts, func(text []byte) bool { return len(text) > needle.MaxLength }) {
		return nil, wire.Errorf(wire.CodeMalformed, "a list takes at most %d needles of %d bytes", needle.MaxTexts, needle.MaxLength)
	}
	s := &searchFilter{needles: needle.Set{Texts: texts, Fold: req.GetFoldCase()}, place: p, dir: dir}
	if len(p.names) > 0 {
		s.prefix = p.path() + "/"
	}
	return s, nil
}

// full reports whether the filter has done as much work as one request may.
func (s *searchFilter) full() bool { return s.read >= maxFilteredPage || s.cleared == maxCleared }

func (s *searchFilter) rulesOut(entry dirent) bool {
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
