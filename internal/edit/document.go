// Package edit changes a composition file and keeps its comments, anchors and layout.
package edit

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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

// ErrNeeds means that what was to be written is not valid in a composition, such as a host with a path.
var ErrNeeds = errors.New("the flags do not make a valid entry")

// A Document is a composition that is being edited. It is always valid: a method that fails leaves it as it was.
// Nothing is written before Save.
//
// Methods that take a source mean a package's identity, which is [composition.Member].Source.
type Document struct {
	path      string
	saved     []byte // saved is nil if there is no file yet.
	text      string
	data      []byte
	file      *composition.File
	edits     []Edit
	variables []string
}

var lineEnding = regexp.MustCompile(`\r\n?|\n`)

// Open reads the composition at path. If there is none, it starts a new one.
func Open(path string) (*Document, error) {
	d := &Document{path: path, data: Starter(path)}
	_, err := composition.Load(path)
	if err == nil {
		d.saved, err = os.ReadFile(path)
		d.data = d.saved
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	d.text = lineEnding.ReplaceAllString(string(charset.Decode(d.data)), "\n")
	d.file, err = composition.Parse(path, d.data)
	return d, err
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

// Edits returns the changes that, made in order, turn the saved file into Text. For a new file, they leave out its comments.
func (d *Document) Edits() []Edit {
	if d.IsNew() {
		return difference("", regexp.MustCompile(`(?m)^(#.*)?\n`).ReplaceAllString(d.text, ""))
	}
	return d.edits
}

// Save writes the file, unless it has changed since it was opened.
func (d *Document) Save() error {
	if !d.Changed() {
		return nil
	}
	now, err := os.ReadFile(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !bytes.Equal(now, d.saved) {
		return fmt.Errorf("%s changed meanwhile; run the command again", d.path)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(d.path), 0o777), hostfs.WriteAtomic(d.path, d.data)); err != nil {
		return err
	}
	d.saved, d.edits = d.data, nil
	return nil
}

// A Package is an entry to add to a composition.
type Package struct {
	// Source is the source as the file is to spell it. For a folder, get it from [Document.SourceOf].
	Source string
	Prefix string
	Needs
}

// SourceOf returns the source that names the folder dir, which is relative to the working directory.
func (d *Document) SourceOf(dir string) string { return string(folder(dir, d.path)) }

// InFolder returns the listed package whose folder is dir.
func (d *Document) InFolder(dir string) (composition.Member, bool) {
	for _, m := range d.file.Members() {
		if m.Dir != "" && sameFolder(m.Dir, dir) {
			return m, true
		}
	}
	return composition.Member{}, false
}

// Entry returns the lines of YAML that list p under "packages:".
func (d *Document) Entry(p Package) []string {
	lines := []string{"- source: " + yamlText(p.Source).flow(false)}
	for _, f := range p.fields(d.path) {
		for _, line := range f.block() {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

// Add lists p last, and returns its entry. It declares secrets as Grant does.
func (d *Document) Add(p Package) (composition.Member, error) {
	l := listing{path: d.path, source: p.Source, prefix: p.Prefix}
	text, err := l.addTo(d.text)
	if err != nil {
		return composition.Member{}, err
	}
	return d.grant(text, len(d.file.Members()), p.Needs)
}

// Grant gives a listed package whatever it lacks of needs, and returns its entry. Args, if there are any, replace the
// old ones. A secret that needs refers to and the file lacks is declared, and read from the variable of its name in
// capitals. To choose the variable, call DeclareSecret first.
func (d *Document) Grant(source string, needs Needs) (composition.Member, error) {
	i, err := d.index(source)
	if err != nil {
		return composition.Member{}, err
	}
	return d.grant(d.text, i, needs.beyond(d.file.Members()[i]))
}

func (d *Document) grant(text string, i int, needs Needs) (composition.Member, error) {
	draft := *d
	for _, name := range needs.secrets() {
		if err := draft.DeclareSecret(name, variableFor(name)); err != nil {
			return composition.Member{}, err
		}
	}
	text, err := merge(text, i, needs.fields(d.path))
	if err != nil {
		return composition.Member{}, err
	}
	edits, granted := difference(d.text, text), text
	for _, name := range needs.secrets() {
		if _, ok := d.file.Secrets()[name]; !ok && err == nil {
			text, err = merge(text, topLevel, secretField(name, variableFor(name)))
		}
	}
	if err == nil {
		err = d.accept(text, append(edits, difference(granted, text)...))
	}
	if err != nil {
		return composition.Member{}, err
	}
	d.variables = draft.variables
	return d.file.Members()[i], nil
}

func secretField(name, variable string) yamlMapping {
	return yamlMapping{{"secrets", yamlMapping{{name, yamlMapping{{"env", yamlWord(variable)}}}}}}
}

// DeclareSecret declares a secret that is read from an environment variable. A secret of that name that is declared
// already stays as it is.
func (d *Document) DeclareSecret(name, variable string) error {
	if _, ok := d.file.Secrets()[name]; ok {
		return nil
	}
	text, err := merge(d.text, topLevel, secretField(name, variable))
	if err == nil {
		err = d.accept(text, difference(d.text, text))
	}
	if err == nil {
		d.variables = append(slices.Clip(d.variables), variable)
	}
	return err
}

// SetSource makes a listed package's source read as written, such as with a newer tag.
func (d *Document) SetSource(source, written string) error {
	i, err := d.index(source)
	if err != nil {
		return err
	}
	text, err := merge(d.text, i, yamlMapping{{"source", yamlText(written)}})
	if err != nil {
		return err
	}
	return d.accept(text, difference(d.text, text))
}

func (d *Document) index(source string) (int, error) {
	i := slices.IndexFunc(d.file.Members(), func(m composition.Member) bool { return m.Source == source })
	if i < 0 {
		return 0, fmt.Errorf("%s does not list %s", d.path, source)
	}
	return i, nil
}

func (d *Document) accept(text string, edits []Edit) error {
	file, err := composition.Parse(d.path, []byte(text))
	if bad, ok := errors.AsType[*composition.Error](err); ok {
		return fmt.Errorf("%w: %s", ErrNeeds, bad.Faults[0].Message)
	}
	final := text
	if ending := lineEnding.Find(charset.Decode(d.saved)); ending != nil {
		final = strings.ReplaceAll(text, "\n", string(ending))
	}
	data, err := charset.Encoding{}.For(d.saved).Encode([]byte(final))
	if err == nil {
		d.text, d.data, d.file, d.edits = text, data, file, slices.Concat(d.edits, edits)
	}
	return err
}
