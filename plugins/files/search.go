package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/frockhost/frockhost/plugins/internal/excerpt"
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
	ctx     context.Context // the call's, which the search does not outlast
	cutter  excerpt.Cutter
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
	s := &search{ctx: ctx, w: sdk.Workspace(ctx), pattern: pattern, needle: needleOf(in.Pattern), out: report{limit: cmp.Or(in.Limit, defaultMatches)}}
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
		case !s.scan(name, text, head.Size > maxSearched):
			return false
		case head.Size > maxSearched:
			s.out.skip(name, fmt.Sprintf("was searched only in its first %d MiB", maxSearched>>20))
		}
	}
	return true
}

// scan reports the matches in text, which may be only the start of its file, and whether to go on.
func (s *search) scan(name string, text []byte, partial bool) bool {
	if !s.needle.mayBeIn(text) {
		return true
	}
	text = bytes.TrimPrefix(text, []byte(bom))
	searched := text
	if partial { // a secret that goes on beyond text would not be found
		searched = text[:max(len(text)-s.cutter.Margin(s.ctx), 0)]
	}
	n, next := 0, 0
	for line := range bytes.Lines(searched) {
		start := next
		n, next = n+1, next+len(line)
		line = bytes.TrimRight(line, "\r\n")
		at := s.pattern.FindIndex(line)
		if at == nil {
			continue
		}
		var shown string
		shown, s.err = s.excerpt(text, start, start+len(line), at[0])
		if s.err != nil || !s.out.add(fmt.Sprintf("%s:%d:%s", show(name), n, shown)) {
			return false
		}
	}
	return true
}

// excerpt returns the line text[from:to], or of a long one the part around an offset in it.
func (s *search) excerpt(text []byte, from, to, offset int) (string, error) {
	line := text[from:to]
	start, end := 0, len(line)
	if len(line) > maxExcerpt {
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
