package clientconfig

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// maxDepth keeps the parser, which recurses, from running out of stack.
const maxDepth = 200

// An Error is a fault that keeps a whole file from being read. It never quotes the file, which holds credentials.
type Error struct {
	Path         string
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.Path, e.Line, e.Column, e.Message)
}

// A document is JSON that may have comments and trailing commas. Edits splice its text, so all else stays as it is.
type document struct {
	path string
	text []byte
	root node
}

var (
	noValue     = regexp.MustCompile(`^(\s|//[^\n]*(\n|$)|/\*([^*]|\*+[^*/])*\*+/)*$`)
	syntaxFault = regexp.MustCompile(`(?s)^hujson: line (\d+), column (\d+): (.*)`)
)

// parse makes text the document's content. A text with no value, which editors create, counts as an empty object.
func (d *document) parse(text []byte) error {
	d.text = text
	if err := d.check(); err != nil {
		return err
	}
	if noValue.Match(text) {
		if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = slices.Concat(text, []byte(d.newline()))
		}
		d.text = slices.Concat(text, []byte("{}"+d.newline()))
	}
	// The library wants a line break after a last comment, and editors do not.
	root, err := hujson.Parse(slices.Concat(d.text, []byte("\n")))
	if err != nil {
		return d.syntaxError(err)
	}
	d.root = node{&root}
	if !d.root.is('{') {
		return d.errorAt(root.StartOffset, `the file must be one JSON object, as in {"mcpServers": {...}}`)
	}
	return nil
}

// check refuses what the parser would misread or could not survive: bytes that are not text, and deep nesting.
func (d *document) check() error {
	var (
		depth int
		until string // until ends the string or the comment that is being read.
	)
	for at := 0; at < len(d.text); {
		rest := d.text[at:]
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == 0, r == utf8.RuneError && size == 1:
			return d.errorAt(at, "this is not UTF-8, and no byte order mark says what else it is; save the file as UTF-8")
		case until == `"` && (bytes.HasPrefix(rest, []byte(`\"`)) || bytes.HasPrefix(rest, []byte(`\\`))):
			size = 2
		case until != "" && bytes.HasPrefix(rest, []byte(until)):
			size, until = len(until), ""
		case until != "":
		case r == '"':
			until = `"`
		case bytes.HasPrefix(rest, []byte("//")):
			until = "\n"
		case bytes.HasPrefix(rest, []byte("/*")):
			size, until = 2, "*/"
		case r == ']' || r == '}':
			depth--
		case (r == '[' || r == '{') && depth == maxDepth:
			return d.errorAt(at, fmt.Sprintf("values are nested more than %d deep", maxDepth))
		case r == '[' || r == '{':
			depth++
		}
		at += size
	}
	return nil
}

// syntaxError rewords an error of the parser, which would repeat a malformed value.
func (d *document) syntaxError(err error) error {
	m := syntaxFault.FindStringSubmatch(err.Error())
	if m == nil {
		return d.errorAt(0, "this is not JSON")
	}
	// The pattern admits only digits.
	line, _ := strconv.Atoi(m[1])
	column, _ := strconv.Atoi(m[2])
	at := column - 1
	for _, before := range bytes.SplitAfterN(d.text, []byte("\n"), line) {
		line--
		if line > 0 {
			at += len(before)
		}
	}
	switch message := m[3]; {
	case strings.HasPrefix(message, `invalid literal: "`):
		return d.errorAt(at, `this string is not valid JSON: close it on its line, and write a backslash as \\`)
	case strings.HasPrefix(message, "invalid literal"):
		return d.errorAt(at, "this is not valid JSON: put text in double quotes")
	case strings.HasSuffix(message, "unexpected EOF"):
		return d.errorAt(at, "the file ends too soon: a closing bracket, quote or */ is missing")
	case strings.HasSuffix(message, "after top-level value"):
		return d.errorAt(at, "there is more text after the JSON value; put all of it inside one pair of braces")
	default:
		return d.errorAt(at, message)
	}
}

func (d *document) errorAt(offset int, message string) error {
	line, column := d.position(offset)
	return &Error{d.path, line, column, message}
}

// position returns the line and the column of an offset. Both count from 1, and a column counts characters.
func (d *document) position(offset int) (line, column int) {
	offset = min(offset, len(d.text))
	return 1 + bytes.Count(d.text[:offset], []byte("\n")), 1 + utf8.RuneCount(d.text[d.lineStart(offset):offset])
}

func (d *document) lineStart(offset int) int { return bytes.LastIndexByte(d.text[:offset], '\n') + 1 }

func (d *document) newline() string {
	if bytes.Contains(d.text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// A node is a value in a document. The zero node is a value that is absent, and has no members or elements.
type node struct{ *hujson.Value }

func (n node) is(kind hujson.Kind) bool { return n.Value != nil && n.Value.Value.Kind() == kind }

// absent reports whether there is no value, or null.
func (n node) absent() bool { return n.Value == nil || n.is('n') }

// at follows a path of names. Of several members with one name it takes the last, as the clients do.
func (n node) at(path ...string) node {
	for _, name := range path {
		found := node{}
		for _, m := range n.members() {
			if m.name == name {
				found = m.value
			}
		}
		n = found
	}
	return n
}

type member struct {
	name  string
	start int
	value node
}

func (n node) members() (members []member) {
	if n.is('{') {
		all := n.Value.Value.(*hujson.Object).Members
		for i := range all {
			name, _ := node{&all[i].Name}.scalar()
			members = append(members, member{name, all[i].Name.StartOffset, node{&all[i].Value}})
		}
	}
	return members
}

// elements returns the elements of an array, as members with no name.
func (n node) elements() (elements []member) {
	if n.is('[') {
		all := n.Value.Value.(*hujson.Array).Elements
		for i := range all {
			elements = append(elements, member{start: all[i].StartOffset, value: node{&all[i]}})
		}
	}
	return elements
}

// scalar returns a string's content, or a number or a boolean as it is spelt.
func (n node) scalar() (string, bool) {
	if n.absent() {
		return "", false
	}
	literal, ok := n.Value.Value.(hujson.Literal)
	return literal.String(), ok
}

// words returns the scalars in an array.
func (n node) words() (words []string) {
	for _, e := range n.elements() {
		if word, ok := e.value.scalar(); ok {
			words = append(words, word)
		}
	}
	return words
}
