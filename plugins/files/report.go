package files

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/frockhost/frockhost/sdk"
)

// maxList bounds the bytes of a listing for a calling script or plugin, so that it fits in one protocol message.
const maxList = 15 << 20

// A report is the lines that list_files or search_files gives, and what it knows to be missing from them.
//
// A model gets a page of lines, with notes on what is missing and on where to go on. A program (a calling script or
// plugin) would take a note for a line and a page for the whole, so it gets every line and no note, or else an
// error.
type report struct {
	forProgram bool
	limit      int // limit is the most lines to give, or 0 for no limit.
	began      time.Time
	allowed    time.Duration // allowed is how long the call may take, or 0 for no limit.

	lines   []string
	size    int
	omitted [len(omissions)]tally
	stopped cause
	next    position // next is where a later call can resume, if the report has stopped early.
}

// A cause is why list_files or search_files stopped before the end of its output.
type cause int

const (
	notStopped cause = iota
	atLimit
	outOfRoom
	outOfTime
)

// An omission is a reason for which a list or a search skipped a file or folder.
type omission int

const (
	unreadable omission = iota
	overlong
	undecoded
	binaryFile
	ignored
	modules
	special
)

var omissions = [...]struct {
	note string
	// gap is true if the skipped file was one that the caller asked for. Otherwise it is of a kind that the tools
	// always skip, which is worth a note only if nothing is found.
	gap bool
}{
	unreadable: {"Could not be read to the end: %s. A glob such as !name leaves a path out.", true},
	overlong:   {"Searched only up to a line of over 32 MiB: %s. A glob such as !name leaves a path out.", true},
	undecoded:  {"Not UTF-8 or the encoding given, so text beyond ASCII may be missed or garbled: %s. Set encoding, such as windows-1252.", true},
	binaryFile: {"Skipped as binary: %s. For UTF-16 with no BOM, set encoding to utf-16le or utf-16be.", false},
	ignored:    {"Skipped as ignored: %s. Set include_ignored to search there.", false},
	modules:    {"Not entered: %s. Give such a folder as path.", false},
	special:    {"Skipped as links or special files: %s. Give a link as path to follow it.", false},
}

// A tally counts paths, and keeps the first few.
type tally struct {
	first []string
	count int
}

func (t tally) String() string {
	names := strings.Join(t.first, ", ")
	if t.count > len(t.first) {
		return fmt.Sprintf("%s and %d more", names, t.count-len(t.first))
	}
	return names
}

// newReport begins the report of a call. limit is the number of lines that the caller asked for, or 0, and
// page is how many lines a model gets if it asked for no number.
func newReport(ctx context.Context, limit, page int) *report {
	r := &report{forProgram: sdk.OriginOf(ctx).Nested, limit: limit, began: time.Now()}
	r.allowed, _ = sdk.TimeLeft(ctx)
	if limit == 0 && !r.forProgram {
		r.limit = page
	}
	return r
}

// late reports whether a call from a model has used the given share of its time. It is always false for a script or
// plugin, which has no use for a partial answer and so waits until the deadline fails the call.
func (r *report) late(share float64) bool {
	return r.allowed > 0 && !r.forProgram && float64(time.Since(r.began)) > share*float64(r.allowed)
}

// add appends a line about the given position. If the report is full, add stops it there and returns false.
func (r *report) add(at position, line string) bool {
	room := maxOutput
	if r.forProgram {
		room = maxList
	}
	switch {
	case r.limit > 0 && len(r.lines) == r.limit:
		r.stop(atLimit, at)
	case r.size+len(line) > room:
		r.stop(outOfRoom, at)
	default:
		r.lines, r.size = append(r.lines, line), r.size+len(line)+1
		return true
	}
	return false
}

func (r *report) stop(why cause, next position) { r.stopped, r.next = why, next }

func (r *report) omit(why omission, name string) {
	const named = 5
	t := &r.omitted[why]
	t.count++
	if t.count <= named {
		t.first = append(t.first, show(name))
	}
}

// notes returns a sentence for each kind of omission. Unless all is set, it leaves out what the tools always skip.
func (r *report) notes(all bool) (notes []string) {
	for why, t := range r.omitted {
		if t.count > 0 && (all || omissions[why].gap) {
			notes = append(notes, fmt.Sprintf(omissions[why].note, t))
		}
	}
	return notes
}

// text returns the tool's output. For a model, it puts ifEmpty in place of an empty list, and adds the remarks as
// notes.
func (r *report) text(ifEmpty string, remarks ...string) (string, error) {
	if r.forProgram {
		return r.data()
	}
	lines := r.lines
	if len(lines) == 0 && r.stopped == notStopped {
		lines = []string{ifEmpty}
	}
	notes := append(r.notes(len(r.lines) == 0), remarks...)
	switch r.stopped {
	case atLimit, outOfRoom:
		notes = append(notes, fmt.Sprintf("There are more than these %d. Go on with from %q, or narrow the path or the glob.", len(r.lines), r.next))
	case outOfTime:
		notes = append(notes, fmt.Sprintf("Time ran out before the end. Go on with from %q, or narrow the path or the glob.", r.next))
	}
	for _, note := range notes {
		lines = append(lines, "["+note+"]")
	}
	return strings.Join(lines, "\n"), nil
}

// data returns the output for a calling script or plugin, or an error if lines are missing. Reaching a limit that
// the caller set itself is not an error.
func (r *report) data() (string, error) {
	if r.stopped == outOfRoom {
		return "", fmt.Errorf("the result is over %d MiB; narrow the path or the glob", maxList>>20)
	}
	if gaps := r.notes(false); gaps != nil {
		return "", errors.New("the result would not be whole. " + strings.Join(gaps, " "))
	}
	return strings.Join(r.lines, "\n"), nil
}

// A position is a path, or a line of a file, at which a later call can go on.
type position struct {
	name string
	line int // line is 0 in a list of files, and for the start of a file or folder.
}

func (p position) String() string {
	return show(p.name) + ":" + strconv.Itoa(p.line)
}

// parsePosition undoes [position.String]. The empty text is the start of everything.
func parsePosition(text string) (position, error) {
	if text == "" {
		return position{}, nil
	}
	colon := strings.LastIndexByte(text, ':')
	line, err := strconv.Atoi(text[colon+1:])
	if colon < 0 || err != nil {
		return position{}, fmt.Errorf("from is %q; leave it out, or copy it from the note of an earlier call", text)
	}
	name := text[:colon]
	if unquoted, err := strconv.Unquote(name); err == nil && show(unquoted) == name {
		name = unquoted
	}
	return position{name, line}, nil
}

// show returns a file's name for output, quoted if it has control characters or invalid UTF-8.
func show(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
