package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/needle"
	"github.com/frockhost/frockhost/sdk"
)

const (
	defaultMatches = 200
	searchBatch    = 512     // searchBatch is how many files are fetched from the host together.
	searchPart     = 4 << 20 // searchPart is how many bytes of a file are fetched at a time.
	// scanShare is the part of a call's time after which a search stops, so that it can give what it has found.
	scanShare = 0.8
)

type searchInput struct {
	Pattern        string `json:"pattern" jsonschema:"A regular expression in RE2 syntax, tried on each line."`
	Path           string `json:"path,omitempty" jsonschema:"The folder or file, relative to the workspace's root. The default is the root."`
	Glob           string `json:"glob,omitempty" jsonschema:"Search only the files that match, such as *.go, src/**/*.ts or *.c,*.h,!vendor."`
	IgnoreCase     bool   `json:"ignore_case,omitempty" jsonschema:"Match upper and lower case alike."`
	IncludeIgnored bool   `json:"include_ignored,omitempty" jsonschema:"Also search node_modules and what .gitignore names."`
	Encoding       string `json:"encoding,omitempty" jsonschema:"The encoding of the files that are not UTF-8 and have no BOM, such as windows-1252, shift_jis or utf-16le."`
	Limit          int    `json:"limit,omitempty" jsonschema:"The most lines to give. The default is 200."`
	From           string `json:"from,omitempty" jsonschema:"Where to go on, as the note of an earlier call gave it."`
}

// A search is one call of search_files. Each file that it meets is searched to its end, or the tool's output says
// why it was not.
type search struct {
	ctx      context.Context // ctx is the context of the tool's call, which the search does not outlast.
	w        *sdk.WorkspaceFS
	cutter   guest.Cutter
	out      *report
	pattern  *regexp.Regexp
	needles  needle.Set
	encoding charset.Encoding
	from     position
	// beyondASCII says that the pattern may name characters which a file in another encoding spells differently.
	beyondASCII bool
	oneFile     bool

	queue    []string // queue holds the files to fetch in the next batch.
	fetched  bool     // fetched says that this call has fetched a file, and so has made progress.
	searched bool     // searched says that a text file has been searched, here or by the host.
	err      error
}

var namesBeyondASCII = regexp.MustCompile(`[^\x00-\x7f]|\\[pPx23]`)

func searchFiles(ctx context.Context, in searchInput) (string, error) {
	s, err := newSearch(ctx, in)
	if err != nil {
		return "", err
	}
	return s.run(in)
}

func newSearch(ctx context.Context, in searchInput) (*search, error) {
	if in.Limit < 0 {
		return nil, errors.New("limit cannot be negative")
	}
	if in.IgnoreCase {
		in.Pattern = "(?i)" + in.Pattern
	}
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return nil, fmt.Errorf(`%w; to match a character such as ( itself, put \ before it`, err)
	}
	encoding, err := charset.Named(in.Encoding)
	if err != nil {
		return nil, err
	}
	from, err := parsePosition(in.From)
	if err != nil {
		return nil, err
	}
	return &search{
		ctx: ctx, w: sdk.Workspace(ctx), out: newReport(ctx, in.Limit, defaultMatches), encoding: encoding, from: from,
		pattern: pattern, needles: needle.Of(in.Pattern), beyondASCII: namesBeyondASCII.MatchString(in.Pattern),
	}, nil
}

func (s *search) run(in searchInput) (string, error) {
	chosen, err := parseGlob(in.Glob)
	if err != nil {
		return "", err
	}
	tree := walk{
		ctx: s.ctx, out: s.out, top: clean(in.Path), glob: chosen, from: s.from.name,
		skipsIgnored: !in.IncludeIgnored, entersModules: in.IncludeIgnored, modulesAre: ignored, visit: s.visit,
	}
	if !isSevenBit(s.encoding) {
		tree.needles = s.needles
	}
	info, err := s.w.Stat(tree.top)
	if err != nil {
		return "", err
	}
	s.oneFile = !info.IsDir()
	if s.oneFile {
		s.queue = []string{tree.top}
	} else {
		err = tree.run()
	}
	s.flush()
	if err := cmp.Or(err, s.err); err != nil {
		return "", err
	}
	var remarks []string
	s.searched = s.searched || tree.cleared
	if !s.searched && tree.unchosen && s.out.stopped == notStopped {
		remarks = []string{fmt.Sprintf("The glob %q chose no text file. list_files shows what there is.", in.Glob)}
	}
	return s.result(remarks)
}

// result returns the tool's text. It says "No line matches" only if the search has skipped no file.
func (s *search) result(remarks []string) (string, error) {
	omitted := append(s.out.notes(true), remarks...)
	switch {
	case len(omitted) == 0:
		return s.out.text("No line matches.")
	case s.searched:
		return s.out.text("The files that were searched have no match.")
	case s.out.forProgram:
		return "", errors.New("no file was searched. " + strings.Join(omitted, " "))
	}
	return s.out.text("No file was searched.", remarks...)
}

func (s *search) visit(name string, mode fs.FileMode) bool {
	if mode.IsRegular() {
		s.queue = append(s.queue, name)
	} else {
		s.out.omit(special, name)
	}
	return len(s.queue) < searchBatch || s.flush()
}

// flush searches the queued files, and reports whether to go on.
func (s *search) flush() bool {
	queue := s.queue
	s.queue = nil
	for name, head := range s.w.ReadHeads(queue, searchPart) {
		if s.fetched && s.out.late(scanShare) {
			s.out.stop(outOfTime, position{name: name})
			return false
		}
		s.fetched = true
		switch err := s.searchFile(name, head); {
		case err == nil:
		case errors.Is(err, fs.SkipAll):
			return false
		case errors.Is(err, errOverlong):
			s.out.omit(overlong, name)
		case s.oneFile, errors.Is(err, sdk.ErrUnavailable), s.ctx.Err() != nil:
			s.err = err
			return false
		default:
			s.out.omit(unreadable, name)
		}
	}
	return true
}

// searchFile searches the file that begins with head. It returns [fs.SkipAll] to end the search.
func (s *search) searchFile(name string, head sdk.FileHead) error {
	if head.Err != nil {
		return head.Err
	}
	encoding := s.encodingOf(head.Data)
	text := encoding.Decode(head.Data)
	if isBinary(text) {
		s.out.omit(binaryFile, name)
		return nil
	}
	s.searched = true
	file := scan{search: s, at: position{name, 1}, encoding: encoding, lineEnd: lineEnd(text)}
	if len(head.Data) < searchPart {
		return file.lines(text, 0, len(text))
	}
	f, err := s.w.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.(io.Seeker).Seek(searchPart, io.SeekStart); err != nil {
		return err
	}
	return file.stream(encoding.NewReader(io.MultiReader(bytes.NewReader(head.Data), f)))
}

// encodingOf returns the encoding of the file that begins with head. A folder holds files of many kinds, so
// the caller's encoding is only for those that are not UTF-8 text.
func (s *search) encodingOf(head []byte) charset.Encoding {
	var plain charset.Encoding
	if s.encoding != plain && !isSevenBit(s.encoding) && beginsAsUTF8(head, searchPart) {
		return plain.For(head)
	}
	return s.encoding.For(head)
}
