package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/frockhost/frockhost/internal/text"
)

// A Stream is standard output, standard error or the like. Every method but
// [Stream.Exact] escapes what it prints. The first error ends all printing and
// is kept for [Stream.Err]. A Stream is safe for concurrent use.
type Stream struct {
	terminal bool

	mu  sync.Mutex
	w   io.Writer
	err error
}

// NewStream returns a stream that prints to w.
func NewStream(w io.Writer) *Stream {
	f, ok := w.(*os.File)
	return &Stream{w: w, terminal: ok && IsTerminal(f)}
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// IsTerminal reports whether s prints to a terminal.
func (s *Stream) IsTerminal() bool { return s.terminal }

// Width returns how many columns wide the stream's terminal is, or 80 if that is not known.
func (s *Stream) Width() int {
	if f, ok := s.w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}

// Linef prints exactly one line, whatever the arguments hold.
func (s *Stream) Linef(format string, args ...any) {
	s.Exact(escapeCICommands(text.Line(fmt.Sprintf(format, args...))) + "\n")
}

// Block prints text of any number of lines, and ends the last.
func (s *Stream) Block(lines string) {
	if lines != "" {
		s.Exact(escapeCICommands(strings.TrimSuffix(text.Block(lines), "\n")) + "\n")
	}
}

// Entry prints a line, and the details indented below it.
func (s *Stream) Entry(head string, details ...string) {
	lines := []string{text.Line(head)}
	for _, d := range details {
		lines = append(lines, strings.ReplaceAll(d, "\n", "\n  "))
	}
	s.Block(strings.Join(lines, "\n  "))
}

// Write prints p as [Stream.Block] does. It is meant for loggers, which write whole records.
func (s *Stream) Write(p []byte) (int, error) {
	s.Block(string(p))
	if err := s.Err(); err != nil {
		return 0, err
	}
	return len(p), nil
}

// JSON prints v as an indented document.
func (s *Stream) JSON(v any) {
	var indented bytes.Buffer
	data, err := text.JSON(v)
	if err == nil {
		err = json.Indent(&indented, data, "", "  ")
	}
	s.write(escapeJSON(indented.String())+"\n", err)
}

// JSONLine prints v on one line.
func (s *Stream) JSONLine(v any) {
	data, err := text.JSON(v)
	s.write(escapeJSON(string(data))+"\n", err)
}

// Exact prints data as it is, with no escaping.
func (s *Stream) Exact(data string) { s.write(data, nil) }

func (s *Stream) write(data string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	if s.err == nil {
		_, s.err = io.WriteString(s.w, data)
	}
}

// Err returns the error that ended printing, if there was one.
func (s *Stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// markers escapes the commands that CI runners obey anywhere in a line. The escape is JSON's, so it serves for
// both JSON and plain text.
var markers = strings.NewReplacer("##[", `#\u0023[`, "##vso[", `#\u0023vso[`)

// escapeCICommands escapes the text in s that a CI runner would take for a command. GitHub's runner trims a line before it
// looks for "::", so indenting is no protection.
func escapeCICommands(s string) string {
	var b strings.Builder
	for line := range strings.Lines(markers.Replace(s)) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			line = strings.Replace(line, ":", `\u003a`, 1)
		}
		b.WriteString(line)
	}
	return b.String()
}

// escapeJSON spells out what is invisible in a JSON document, and what a CI runner would obey.
func escapeJSON(doc string) string { return text.VisibleJSON(markers.Replace(doc)) }
