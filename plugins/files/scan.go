package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/frockhost/frockhost/internal/charset"
)

const (
	maxExcerpt = 300
	maxScanned = 32 << 20 // maxScanned is the longest line that is searched, since a line is held in memory whole.
)

var errOverlong = errors.New("a line is too long to search")

// A scan is the search of one file, whose text it takes in order. Its methods return [fs.SkipAll] to end
// the search.
type scan struct {
	*search
	at       position // at is the position of the next line to search.
	encoding charset.Encoding
	lineEnd  byte
	doubted  bool // doubted says that the report already notes bytes in this file that are invalid in its encoding.
}

// stream searches a large file a window at a time. The window keeps extra text on both sides of the searched lines,
// so that the host can mask a secret even if it lies across two windows.
func (s *scan) stream(r io.Reader) error {
	var window bytes.Buffer
	margin, from := s.cutter.Margin(s.ctx), 0
	for {
		_, err := io.CopyN(&window, r, searchPart)
		text := window.Bytes()
		if errors.Is(err, io.EOF) {
			return s.lines(text, from, len(text))
		}
		to := from + bytes.LastIndexByte(text[from:max(len(text)-margin, from)], s.lineEnd) + 1
		if err := s.lines(text, from, to); err != nil {
			return err
		}
		switch {
		case err != nil:
			return err
		case len(text)-to > maxScanned+margin:
			return errOverlong
		case s.isLate():
			return fs.SkipAll
		}
		from = min(margin, to)
		window.Next(to - from)
	}
}

// isLate reports whether time has run out, and if so stops the report. It first lets the scan pass the line at
// which this call began, so that each call makes progress.
func (s *scan) isLate() bool {
	late := s.out.late(scanShare) && s.at.line > s.firstLine()
	if late {
		s.out.stop(outOfTime, s.at)
	}
	return late
}

// firstLine returns the line of the file at which this call begins.
func (s *scan) firstLine() int {
	if s.at.name == s.from.name {
		return max(s.from.line, 1)
	}
	return 1
}

// lines searches the whole lines text[from:to].
func (s *scan) lines(text []byte, from, to int) error {
	// Invalid bytes only add a note for a model, but fail the call of a script or plugin. So for those callers the
	// encoding is checked only if the pattern could match beyond ASCII.
	if s.beyondASCII || !s.out.forProgram {
		s.checkEncoding(text[from:to])
	}
	if !s.needles.MayBeIn(text[from:to]) {
		s.at.line += bytes.Count(text[from:to], []byte{s.lineEnd})
		return nil
	}
	for first := s.firstLine(); from < to; s.at.line++ {
		line, _, _ := bytes.Cut(text[from:to], []byte{s.lineEnd})
		start := from
		from += len(line) + 1
		if s.at.line < first {
			continue
		}
		if s.at.line%16 == 0 && s.isLate() { // Reading the clock costs as much as searching a short line, so it is read seldom.
			return fs.SkipAll
		}
		line = bytes.TrimRight(line, "\r")
		offset, found := s.find(line)
		if !found {
			continue
		}
		s.checkEncoding(line)
		shown, err := s.excerpt(text, start, start+len(line), offset)
		if err != nil {
			s.err = err
			return fs.SkipAll
		}
		if !s.out.add(s.at, fmt.Sprintf("%s:%s", s.at, shown)) {
			return fs.SkipAll
		}
	}
	return nil
}

func (s *scan) checkEncoding(text []byte) {
	if !s.doubted && s.encoding.Doubtful(text) {
		s.doubted = true
		s.out.omit(undecoded, s.at.name)
	}
}

// find returns where the pattern matches in a line. In a file with mixed line ends, each part between lone
// CRs is tried as a line too.
func (s *scan) find(line []byte) (offset int, found bool) {
	if !s.needles.MayBeIn(line) {
		return 0, false
	}
	if at := s.pattern.FindIndex(line); at != nil {
		return at[0], true
	}
	if bytes.IndexByte(line, '\r') < 0 {
		return 0, false
	}
	for part := range bytes.SplitSeq(line, []byte("\r")) {
		if at := s.pattern.FindIndex(part); at != nil {
			return offset + at[0], true
		}
		offset += len(part) + 1
	}
	return 0, false
}

// excerpt returns the line text[from:to]. If the line is long, a model gets only the part around the match at offset.
func (s *scan) excerpt(text []byte, from, to, offset int) (string, error) {
	line := text[from:to]
	start, end := 0, len(line)
	if len(line) > maxExcerpt && !s.out.forProgram {
		start = boundary(line, offset-maxExcerpt/3)
		end = boundary(line, start+maxExcerpt)
	}
	cut, err := s.cutter.Cut(s.ctx, text, from+start, from+end)
	shown := printable(cut)
	if start > 0 {
		shown = "…" + shown
	}
	if end < len(line) {
		shown += "…"
	}
	return shown, err
}
