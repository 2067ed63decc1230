package cli

import (
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/text"
)

// A Flow prints text that arrives in pieces, such as a model's reply, just as [Stream.Block] would print the
// whole. It holds back the end of a piece only if its escaping depends on the next piece. It is not safe for
// concurrent use.
type Flow struct {
	s    *Stream
	held string
	used bool
	// open is true if the last line printed has no line break yet. begun is true if that line holds more than
	// spaces.
	open, begun bool
}

// Flow returns a flow that starts at the beginning of a line.
func (s *Stream) Flow() *Flow { return &Flow{s: s} }

// Print prints the next piece of the text.
func (f *Flow) Print(piece string) {
	all := f.held + piece
	n := len(all) - f.undecided(all)
	f.held = all[n:]
	f.print(all[:n])
}

// End prints what is held back and ends the line, if one is open. More text may follow.
func (f *Flow) End() {
	f.print(f.held)
	f.held = ""
	if f.open {
		f.print("\n")
	}
}

// Used reports whether f has printed anything.
func (f *Flow) Used() bool { return f.used }

// undecided returns how many bytes at the end of s must be held back, because they may be the start of a UTF-8
// character, a CRLF or a CI command.
func (f *Flow) undecided(s string) int {
	const longest = "##vso"
	for n := min(len(longest), len(s)); n > 0; n-- {
		before, end := s[:len(s)-n], s[len(s)-n:]
		if strings.HasPrefix(longest, end) || end == "\r" || !utf8.FullRuneInString(end) ||
			end == ":" && !f.begunAfter(text.Block(before)) {
			return n
		}
	}
	return 0
}

func (f *Flow) begunAfter(escaped string) bool {
	i := strings.LastIndexByte(escaped, '\n')
	return f.begun && i < 0 || strings.TrimSpace(escaped[i+1:]) != ""
}

func (f *Flow) print(s string) {
	if s == "" {
		return
	}
	var lineSoFar string // lineSoFar stands for the text already on the line, so that s is not escaped as a line's start.
	if f.begun {
		lineSoFar = "."
	}
	s = escapeCICommands(lineSoFar + text.Block(s))[len(lineSoFar):]
	f.used, f.open, f.begun = true, !strings.HasSuffix(s, "\n"), f.begunAfter(s)
	f.s.Exact(s)
}
