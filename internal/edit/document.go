package edit

import (
	"bytes"
	"cmp"
	_ "embed" // The starters are embedded.
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

var (
	//go:embed starter/frockhost.yaml
	starterYAML string
	//go:embed starter/frockhost.json
	starterJSON string
)

// Starter returns the text of a composition with no packages, in the syntax that the file's name implies.
func Starter(path string) []byte {
	text := starterYAML
	if strings.EqualFold(filepath.Ext(path), ".json") {
		text = starterJSON
	}
	return []byte(strings.ReplaceAll(text, "\r\n", "\n")) // Git may have converted the embedded files on Windows.
}

var (
	// ErrNeeds means that what was to be written is valid in no composition, such as a host with a path.
	ErrNeeds = errors.New("the entry would not be valid")
	// ErrLayout means that the change is valid, but cannot be written into this file without changing something else.
	ErrLayout = errors.New("frockhost cannot edit this part of the file without changing what the rest means")
)

// A Document is a composition that is being edited. It is always valid: a method that fails leaves it as it was.
// Nothing is written before Save.
//
// A parameter named source is a package's identity, as in [composition.Member].
type Document struct {
	path       string
	saved      []byte // saved is nil if there is no file yet.
	savedLines lines
	encoding   charset.Encoding

	draft     draft
	data      []byte
	file      *composition.File
	variables []string
}

// Open reads the composition at path. If there is none, it starts a new one. Like [composition.Load], it refuses a file
// that a package has written to, which an edit would make trusted.
func Open(path string) (*Document, error) {
	saved, err := composition.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return newDocument(path, Starter(path))
	case err != nil:
		return nil, err
	}
	d, err := newDocument(path, saved)
	if err == nil {
		d.saved = saved
	}
	return d, err
}

func newDocument(path string, data []byte) (*Document, error) {
	file, err := composition.Parse(path, data)
	if err != nil {
		return nil, err
	}
	d := &Document{path: path, encoding: charset.Encoding{}.For(data), data: data, file: file}
	text, err := d.encoding.DecodeExactly(data)
	if err == nil {
		d.savedLines = splitLines(string(text))
		d.draft, err = newDraft(d.savedLines, d.savedLines[len(d.savedLines)-1].ending != "")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w; make the change by hand", path, ErrLayout, err)
	}
	return d, nil
}

// File returns what the composition says, with the edits so far.
func (d *Document) File() *composition.File { return d.file }

// Text returns the file's content as Save would write it.
func (d *Document) Text() []byte { return d.data }

// IsNew reports whether there is no file yet.
func (d *Document) IsNew() bool { return d.saved == nil }

// Changed reports whether Save would write anything.
func (d *Document) Changed() bool { return !bytes.Equal(d.saved, d.data) }

// Variables names the environment variables that the newly declared secrets are read from.
func (d *Document) Variables() []string { return d.variables }

// Edits returns the changes that, made in order, turn the file as it was opened into Text. For a new file there is one,
// which leaves out the comments, since a user who types the file in can do without them.
func (d *Document) Edits() []Edit {
	if !d.IsNew() {
		return d.draft.lines.editsSince(d.savedLines)
	}
	var whole Edit
	for _, l := range d.draft.lines {
		if l.text != "" && l.text[0] != '#' {
			whole.Lines = append(whole.Lines, l.text)
		}
	}
	return []Edit{whole}
}

// Save writes the file, unless someone else has changed it since it was opened. The file keeps its permissions, and
// if its path is a symbolic link, the link stays.
func (d *Document) Save() error {
	if !d.Changed() {
		return nil
	}
	now, err := composition.Read(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !bytes.Equal(now, d.saved) || (err != nil) != d.IsNew() {
		return fmt.Errorf("%s was changed while this command ran, and is left as it is; run the command again", d.path)
	}
	target := hostfs.RealPath(d.file.Path())
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	if err := hostfs.WriteAtomic(target, d.data); err != nil {
		return err
	}
	d.saved = d.data
	return nil
}

// change makes steps on a copy of the draft, and keeps the result if it is a valid composition. byHand says what the
// user can do instead, and is shown if the file's layout is in the way.
func (d *Document) change(byHand string, steps func(*draft) error) error {
	next := d.draft
	if err := steps(&next); err != nil {
		if at, ok := errors.AsType[*layoutError](err); ok {
			return fmt.Errorf("%s:%d: %w. By hand, %s", d.path, at.line, ErrLayout, byHand)
		}
		return err
	}
	data, err := d.encoding.Encode([]byte(next.lines.join(cmp.Or(d.savedLines[0].ending, "\n"), next.endLast)))
	if err != nil {
		return err
	}
	file, err := composition.Parse(d.path, data)
	if bad, ok := errors.AsType[*composition.Error](err); ok {
		return fmt.Errorf("%w: %s", ErrNeeds, bad.Faults[0].Message) // The fault's line is in no file that the user has.
	} else if err != nil {
		return err
	}
	d.variables = append(slices.Clip(d.variables), newVariables(d.file, file)...)
	d.draft, d.data, d.file = next, data, file
	return nil
}
