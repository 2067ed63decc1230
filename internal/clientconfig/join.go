package clientconfig

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// A Host is what frockhost's entry in a client's file has to say.
type Host struct {
	// Composition is the composition's absolute path. It is in the file's workspace.
	Composition string
	// Variables are the environment variables that the client is to pass on.
	Variables []string
	// Inputs maps a variable to the id of the input that VS Code is to ask for and put in it.
	Inputs map[string]string
	// EnvFile, if set, is a file of more variables, as the client's file is to spell it.
	EnvFile string
}

// Own returns the entry that starts frockhost, confined, on the composition at the given absolute path.
func (f *File) Own(composition string) (Entry, bool) {
	i := slices.IndexFunc(f.Entries, func(e Entry) bool { return f.serves(e, composition) })
	if i < 0 {
		return Entry{}, false
	}
	return f.Entries[i], true
}

func (f *File) serves(e Entry, composition string) bool {
	if e.Kind != Frockhost || e.Disabled || slices.Contains(e.Args, "--no-sandbox") || !slices.Contains(e.Args, "serve") && !slices.Contains(e.Args, "dev") {
		return false
	}
	named := "frockhost.yaml"
	for i, arg := range e.Args {
		if value, ok := strings.CutPrefix(arg, "--file="); ok {
			named = value
		} else if (arg == "-f" || arg == "--file") && i+1 < len(e.Args) {
			named = e.Args[i+1]
		}
	}
	named, err := f.Expand(named, func(v Variable) string { return v.Default })
	if !filepath.IsAbs(named) {
		named = filepath.Join(f.Workspace, named)
	}
	return err == nil && hostfs.RealPath(named) == hostfs.RealPath(composition)
}

// Join adds frockhost's entry to f, which must be a client's [Client.ProjectFile], and returns the entry's name. An entry
// that is there already keeps what it has, and gains the variables that it lacks.
func (f *File) Join(h Host) (name string, err error) {
	e := editor{doc: &f.doc}
	own, exists := f.Own(h.Composition)
	if !exists || !slices.Equal(own.section, []string{f.Client.section}) {
		own = Entry{Name: f.freeName(), section: []string{f.Client.section}}
		f.addOwn(&e, own.Name, h.Composition)
	}
	at := func(names ...string) []string { return slices.Concat(own.section, []string{own.Name}, names) }
	for _, variable := range h.Variables {
		e.put(at("env", variable), quote(fmt.Sprintf(f.Client.reference, variable)))
	}
	for _, variable := range slices.Sorted(maps.Keys(h.Inputs)) {
		id := h.Inputs[variable]
		if _, set := own.Env[variable]; !set && !slices.Contains(f.Inputs(), id) {
			e.push([]string{"inputs"}, fmt.Sprintf(`{"type": "promptString", "id": %[1]s, "description": %[1]s, "password": true}`, quote(id)))
		}
		e.put(at("env", variable), quote("${input:"+id+"}"))
	}
	if h.EnvFile != "" {
		e.put(at("envFile"), quote(h.EnvFile))
	}
	return own.Name, e.err
}

func (f *File) freeName() string {
	name := "frockhost"
	for n := 2; slices.ContainsFunc(f.Entries, func(e Entry) bool { return e.Name == name }); n++ {
		name = fmt.Sprint("frockhost-", n)
	}
	return name
}

// addOwn adds an entry that names no path of this machine, so that it works in every clone.
func (f *File) addOwn(e *editor, name, composition string) {
	relative, _ := hostfs.Below(f.Workspace, composition)
	args := []string{"serve", "-f", path.Join(f.Client.workspace, filepath.ToSlash(relative))}
	if f.Client == ClaudeCode {
		// Claude Code also reads the file when it is started in a subfolder, and starts its servers there.
		args = append(args, "--upward")
	}
	if f.Client == ClaudeCode || f.Client == VSCode {
		e.put([]string{f.Client.section, name, "type"}, quote("stdio"))
	}
	e.put([]string{f.Client.section, name, "command"}, quote("frockhost"))
	e.put([]string{f.Client.section, name, "args"}, quoteAll(args))
	for _, list := range allowLists {
		if allowed := f.doc.root.at(list...).words(); len(allowed) > 0 && !slices.Contains(allowed, name) {
			e.push(list, quote(name))
		}
	}
}

// An editor makes a series of edits, and stops at the first that fails.
type editor struct {
	doc *document
	err error
}

func (e *editor) put(path []string, value string) {
	if e.err == nil {
		e.err = e.doc.put(path, value)
	}
}

func (e *editor) push(path []string, value string) {
	if e.err == nil {
		e.err = e.doc.push(path, value)
	}
}

// Remove takes one of f's entries out of its text, along with any that it overrides, which would otherwise come to life.
func (f *File) Remove(e Entry) error {
	for _, section := range f.sections() {
		if err := f.doc.remove(section, e.Name); err != nil {
			return err
		}
	}
	return nil
}

// Content returns the file with the edits so far, in its own encoding.
func (f *File) Content() ([]byte, error) { return f.encoding.Encode(f.doc.text) }

// Changed reports whether the edits have changed anything.
func (f *File) Changed() bool { return !bytes.Equal(f.doc.text, f.encoding.Decode(f.Original)) }

// CheckUntouched returns an error if the file on the disk is no longer the one that was read.
func (f *File) CheckUntouched() error {
	now, _ := hostfs.ReadSmall(f.Path, maxSize) // A file that can no longer be read differs.
	if !bytes.Equal(now, f.Original) {
		return fmt.Errorf("%s has changed meanwhile, so it is not written; try again", f.Path)
	}
	return nil
}
