package composition

import (
	"fmt"
	"strings"
)

// A Position is a place in a file. Line and Column count from 1, and are 0 where the whole file is meant.
type Position struct {
	File   string // File is the path as the caller wrote it.
	Line   int
	Column int
}

// String returns "file:line:column", or as much of that as is known.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// A Fault is one thing that is wrong with a file.
type Fault struct {
	Position Position
	Message  string
}

// String returns the position, then the message.
func (f Fault) String() string { return f.Position.String() + ": " + f.Message }

// An Error says why a composition file is unreadable or invalid.
type Error struct {
	Faults []Fault // Faults has at least one entry, and is in the file's order.
	cause  error
}

// Error returns a line for each fault.
func (e *Error) Error() string {
	lines := make([]string, len(e.Faults))
	for i, f := range e.Faults {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the file system's error, if the file could not be read.
func (e *Error) Unwrap() error { return e.cause }

// A Problem keeps a package from mounting or, as a warning, deserves a look. Source and ID are empty when the
// problem concerns the file's policy or agent, and no one package.
type Problem struct { //nolint:errname // A Problem is a warning as often as an error.
	Source      string
	ID          string // ID is empty if the package's manifest is not known.
	Message     string
	Diagnostics []string // Diagnostics gives the details, and then the remedy.
}

// Error returns the package and the message, then the diagnostics, indented.
func (p *Problem) Error() string {
	head := p.Message
	switch {
	case p.ID != "":
		head = p.ID + ": " + head
	case p.Source != "":
		head = p.Source + ": " + head
	}
	return strings.Join(append([]string{head}, p.Diagnostics...), "\n  ")
}
