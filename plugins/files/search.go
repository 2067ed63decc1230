package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/frockhost/frockhost/sdk"
)

const (
	defaultMatches = 200
	maxSearched    = 4 << 20 // of each file
	maxExcerpt     = 300
	searchBatch    = 512
)

type searchInput struct {
	Pattern    string `json:"pattern" jsonschema:"A regular expression in RE2 syntax, tried on each line."`
	Path       string `json:"path,omitempty" jsonschema:"The folder or file, relative to the workspace's root. The default is the root."`
	Glob       string `json:"glob,omitempty" jsonschema:"Search only the files that match, such as *.go or src/**/*.ts."`
	IgnoreCase bool   `json:"ignore_case,omitempty" jsonschema:"Match upper and lower case alike."`
	Limit      int    `json:"limit,omitempty" jsonschema:"The most lines to give. The default is 200."`
}

type search struct {
	w       *sdk.WorkspaceFS
	pattern *regexp.Regexp
	needle  needle
	out     report
	queue   []string // files to fetch in one batch
	err     error
}

func searchFiles(ctx context.Context, in searchInput) (string, error) {
	if in.Limit < 0 {
		return "", errors.New("limit cannot be negative")
	}
	if in.IgnoreCase {
		in.Pattern = "(?i)" + in.Pattern
	}
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", fmt.Errorf(`%w; to match a character such as ( itself, put \ before it`, err)
	}
	s := &search{w: sdk.Workspace(ctx), pattern: pattern, needle: needleOf(in.Pattern), out: report{limit: cmp.Or(in.Limit, defaultMatches)}}
	top := clean(in.Path)
	info, err := s.w.Stat(top)
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		err = walk(s.w, top, cmp.Or(in.Glob, "*"), &s.out, s.visit)
	} else {
		s.queue = []string{top}
	}
	s.flush()
	return s.out.text("No line matches."), cmp.Or(err, s.err)
}

func (s *search) visit(name string, entry fs.DirEntry) bool {
	if entry.Type().IsRegular() {
		s.queue = append(s.queue, name)
	}
	return len(s.queue) < searchBatch || s.flush()
}

// flush searches the queued files, and reports whether to go on.
func (s *search) flush() bool {
	queue := s.queue
	s.queue = nil
	for name, head := range s.w.ReadHeads(queue, maxSearched) {
		switch text := decode(head.Data); {
		case errors.Is(head.Err, sdk.ErrUnavailable):
			s.err = head.Err
			return false
		case head.Err != nil:
			s.out.skip(name, "could not be read")
		case isBinary(text):
		case !s.scan(name, text):
			return false
		case head.Size > maxSearched:
			s.out.skip(name, fmt.Sprintf("was searched only in its first %d MiB", maxSearched>>20))
		}
	}
	return true
}

func (s *search) scan(name string, text []byte) bool {
	if !s.needle.mayBeIn(text) {
		return true
	}
	n := 0
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte(bom))) {
		n++
		line = bytes.TrimRight(line, "\r\n")
		if at := s.pattern.FindIndex(line); at != nil && !s.out.add(fmt.Sprintf("%s:%d:%s", show(name), n, excerpt(line, at[0]))) {
			return false
		}
	}
	return true
}

// excerpt returns a line, or of a long one the part around offset.
func excerpt(line []byte, offset int) string {
	if len(line) <= maxExcerpt {
		return printable(line)
	}
	start := boundary(line, offset-maxExcerpt/3)
	end := boundary(line, start+maxExcerpt)
	text := printable(line[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}
