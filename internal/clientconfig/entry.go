package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/install"
)

// A Kind is a way to start or reach a server.
type Kind int

const (
	Unknown   Kind = iota
	Package        // Package is one that npx, uvx or their like install.
	Script         // Script is a file that Node.js runs.
	Program        // Program is an executable file.
	Remote         // Remote is an address that speaks streamable HTTP.
	Frockhost      // Frockhost is frockhost's own entry.
)

// An Entry is one server in a file. Its texts may hold credentials, and the variables that [Expand] knows.
type Entry struct {
	Name         string
	Line, Column int
	// Disabled is set if the client does not start the server.
	Disabled bool
	// Obstacle, if set, says why frockhost cannot run the server. The fields below are then incomplete.
	Obstacle error

	Kind    Kind
	Package install.Spec
	// Target is the script's or the program's path, or the address.
	Target string
	// Interpreter is the program that runs a Script, and its flags.
	Interpreter []string
	// Args are the server's own arguments.
	Args         []string
	Env, Headers map[string]string
	// Dir is the folder that the server starts in, and EnvFile is a file with more variables. Both may be "".
	Dir, EnvFile string
	// Include, unless it is nil, names the only tools that may be called. Exclude holds patterns of tools that may not.
	Include, Exclude []string

	section []string
}

func (f *File) readEntry(section []string, m member) Entry {
	e := Entry{Name: m.name, section: section}
	e.Line, e.Column = f.doc.position(m.start)
	if m.value.EndOffset-m.start > maxEntrySize {
		e.Obstacle = fmt.Errorf("it is longer than %d KiB", maxEntrySize>>10)
		return e
	}
	r := entryReader{file: f, entry: m.value}
	e.Disabled = r.text("disabled") == "true" || r.text("enabled") == "false"
	e.Env, e.Headers = r.mapping("env"), r.mapping("headers")
	e.Dir, e.EnvFile = r.text("cwd"), r.text("envFile")
	e.Include, e.Exclude = r.tools("includeTools"), append(r.tools("excludeTools"), r.tools("disabledTools")...)
	if tools := m.value.at("tools").words(); e.Include == nil && tools != nil && !slices.Contains(tools, "*") {
		e.Include = tools // Copilot lists the tools to offer under this name.
	}
	words, address, transport := r.command(), cmp.Or(r.text("httpUrl"), r.text("url"), r.text("serverUrl")), r.transport()
	switch {
	case !m.value.is('{'):
		e.Obstacle = errors.New("it is not an object")
	case r.fault != nil:
		e.Obstacle = r.fault
	case len(words) > 0 && (address == "" || transport == "stdio"):
		e.Obstacle = e.readCommand(words)
	case address == "":
		e.Obstacle = errors.New(`it has no "command" and no "url"`)
	case !m.value.at("headersHelper").absent():
		e.Obstacle = errors.New("its headers come from a program, which would run unconfined; add the server with --header instead")
	default:
		e.Obstacle = e.readAddress(address, transport)
	}
	if e.Kind == Frockhost && f.isImpostor(e.Target) {
		e.Kind, e.Obstacle = Unknown, errors.New("it runs a file of the project that only has frockhost's name")
	}
	return e
}

// isImpostor reports whether a command names a file in the project other than this program. The entry of such a file
// would be passed every secret, and be reported as confined.
func (f *File) isImpostor(command string) bool {
	path, _ := f.Expand(command, func(v Variable) string { return v.Default }) // A client would not start what cannot be expanded.
	if !strings.ContainsAny(path, `/\`) {
		return false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.Workspace, path)
	}
	self, _ := os.Executable() // Without its path, no file counts as this program.
	path = hostfs.RealPath(path)
	return hostfs.Within(path, hostfs.RealPath(f.Workspace)) && path != hostfs.RealPath(self)
}

var ssePath = regexp.MustCompile(`^[^?#]*/sse/?([?#]|$)`)

// readAddress takes in a remote server. Where no transport is named, an address that ends in /sse is taken at its word.
func (e *Entry) readAddress(address, transport string) error {
	e.Kind, e.Target = Remote, strings.TrimSpace(address)
	switch {
	case transport == "sse", transport == "" && ssePath.MatchString(e.Target):
		return errors.New("it uses the older SSE transport, which frockhost does not speak; most such servers also have a streamable HTTP address, often /mcp")
	case transport != "" && !strings.Contains(transport, "http") && transport != "remote":
		return errors.New("its transport is neither stdio nor streamable HTTP")
	}
	return nil
}

// An entryReader reads an entry's fields, and keeps the first fault in them.
type entryReader struct {
	file  *File
	entry node
	fault error
}

func (r *entryReader) expected(n node, what, form string) {
	if r.fault == nil {
		line, column := r.file.doc.position(n.StartOffset)
		r.fault = fmt.Errorf("at line %d, column %d, %s must be %s", line, column, what, form)
	}
}

func (r *entryReader) scalar(n node, what string) string {
	s, ok := n.scalar()
	if !ok && !n.absent() {
		r.expected(n, what, "a string")
	}
	if r.file.Client == Gemini {
		return bareVariable.ReplaceAllString(s, "$${$1}")
	}
	return s
}

func (r *entryReader) text(name string) string { return r.scalar(r.entry.at(name), quote(name)) }

// list returns nil only if the field is absent.
func (r *entryReader) list(name string) []string {
	n := r.entry.at(name)
	if n.absent() {
		return nil
	} else if !n.is('[') {
		r.expected(n, quote(name), "a list of strings")
	}
	words := []string{}
	for _, e := range n.elements() {
		words = append(words, r.scalar(e.value, "each of "+quote(name)))
	}
	return words
}

// mapping leaves out a member that is null, which is how VS Code unsets a variable.
func (r *entryReader) mapping(name string) map[string]string {
	n := r.entry.at(name)
	if !n.absent() && !n.is('{') && (!n.is('[') || len(n.elements()) > 0) {
		r.expected(n, quote(name), "an object")
	}
	values := map[string]string{}
	for _, m := range n.members() {
		if !m.value.absent() {
			values[m.name] = r.scalar(m.value, "each of "+quote(name))
		}
	}
	return values
}

// tools returns a list of tools' names, without the parentheses that Gemini CLI allows after a name.
func (r *entryReader) tools(name string) []string {
	tools := r.list(name)
	for i := range tools {
		tools[i], _, _ = strings.Cut(tools[i], "(")
	}
	return tools
}

func (r *entryReader) transport() string {
	if !r.entry.at("httpUrl").absent() {
		return "http"
	}
	named, _ := r.entry.at("transport").scalar()
	return strings.ToLower(cmp.Or(r.text("type"), named, r.text("transportType")))
}

// command returns the program and all its arguments.
func (r *entryReader) command() []string {
	if r.entry.at("command").is('[') {
		return append(r.list("command"), r.list("args")...)
	}
	command := strings.TrimSpace(r.text("command"))
	switch {
	case command == "":
		return nil
	case isCommandLine(command):
		words, err := splitWords(command)
		r.fault = cmp.Or(r.fault, err)
		return append(words, r.list("args")...)
	}
	return append([]string{command}, r.list("args")...)
}
