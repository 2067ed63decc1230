package composition

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/frockhost/frockhost/internal/text"
)

// This file turns YAML's syntax tree into nodes, in which aliases, merge keys
// and tags are gone. An alias shares its anchor's node, yet any walk of the
// result is bounded: no node is higher than maxDepth, and aliases together add
// at most maxExpansion to what the file spells out.

const (
	maxDepth     = 64
	maxExpansion = 4 << 20 // maxExpansion bounds the bytes that YAML aliases may add, as node.weight estimates them.
)

type nodeKind string

const (
	nullNode    nodeKind = "nothing"
	scalarNode  nodeKind = "a single value"
	listNode    nodeKind = "a list"
	mappingNode nodeKind = "a mapping"
)

type node struct {
	kind    nodeKind
	pos     Position
	text    string // text is a scalar as it is written.
	quoted  bool   // quoted is true if the scalar is a string even when it looks like a number.
	items   []*node
	entries []entry
	height  int // height counts the levels of lists and mappings in the node, its own included.
	weight  int // weight estimates the node's size in bytes, with aliases expanded.
}

type entry struct{ key, value *node }

func (n *node) count(child *node) {
	n.height = max(n.height, child.height+1)
	n.weight += child.weight
}

// parseYAML returns the file's one document, or nil after reporting why not.
func (d *decoder) parseYAML(data []byte) *node {
	if at, found := findConflict(data); found {
		d.errorf(positionAt(d.name, data, at), "the file has an unresolved merge conflict")
		return nil
	}
	source := string(data)
	r := &yamlReader{decoder: d, lines: strings.Split(source, "\n"), anchors: make(map[string]*node)}
	body := r.document(source)
	if body == nil {
		return nil
	}
	root := r.node(body)
	if r.broken {
		return nil
	}
	return root
}

type yamlReader struct {
	*decoder
	lines     []string
	anchors   map[string]*node
	expansion int
	broken    bool // broken is set by a fault after which the nodes cannot be trusted to match the file.
}

func (r *yamlReader) fail(pos Position, format string, args ...any) *node {
	if !r.broken {
		r.errorf(pos, format, args...)
	}
	r.broken = true
	return &node{kind: nullNode, pos: pos}
}

func (r *yamlReader) line(number int) string {
	if number < 1 || number > len(r.lines) {
		return ""
	}
	return r.lines[number-1]
}

func (r *yamlReader) position(t *token.Token) Position {
	if t == nil || t.Position == nil {
		return Position{File: r.name}
	}
	return Position{File: r.name, Line: t.Position.Line, Column: t.Position.Column}
}

func (r *yamlReader) document(source string) (body ast.Node) {
	// A running host parses the file again on each save, so a panic in the YAML library must not end the host.
	defer func() {
		if p := recover(); p != nil {
			body = nil
			r.fail(Position{File: r.name}, "invalid YAML: %v", p)
		}
	}()
	r.checkRepetition(len(source))
	if r.broken {
		return nil
	}
	tokens := tokenize(source)
	r.checkTokens(tokens)
	if r.broken {
		return nil
	}
	// Duplicate keys are allowed here so that they are reported later, along with the file's other faults.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.syntaxError(err)
		return nil
	}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			r.fail(r.position(doc.Start), `a second YAML document begins here; remove the "---"`)
			return nil
		}
		body = doc.Body
	}
	if body == nil {
		r.fail(Position{File: r.name}, `the file is empty; begin it with "version: %d"`, fileVersion)
	}
	return body
}

func (r *yamlReader) tooDeep(pos Position) *node {
	return r.fail(pos, "the file nests deeper than %d levels", maxDepth)
}

// syntaxHints add the likely cause to a syntax error, chosen by what the faulty line looks like.
var syntaxHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "; indent with spaces, not tabs"},
	{regexp.MustCompile("^```"), "; remove the lines of ``` that came with the text"},
	{regexp.MustCompile(`\x{a0}`), "; the line has a no-break space, as text from a web page may: type a plain one"},
	{regexp.MustCompile(`[\[{][^"']*\$\{`), `; inside [ ] or { }, put a value with ${…} in quotes, as in "${cwd}"`},
	{regexp.MustCompile(`[\s\[,]\*\s*($|[,\]}])`), `; put a pattern that begins with * in quotes, as in "*"`},
}

var unspacedKey = regexp.MustCompile(`^[ -]*\w+:\x{a0}`)

// syntaxError reports the parser's error. It leaves out the library's excerpt of the file, which could show a
// secret.
func (r *yamlReader) syntaxError(err error) {
	pos, message := Position{File: r.name}, err.Error()
	if e, ok := errors.AsType[yaml.Error](err); ok {
		pos, message = r.position(e.GetToken()), e.GetMessage()
	}
	message = text.Line(text.Cut(message, 200))
	// A colon that is followed by a no-break space does not end a key, and the parser may notice only some lines
	// later. So the error points at the first such colon.
	for i, line := range r.lines[:min(max(pos.Line, 0), len(r.lines))] {
		if m := unspacedKey.FindString(line); m != "" {
			pos.Line, pos.Column = i+1, utf8.RuneCountInString(m)
			break
		}
	}
	for _, h := range syntaxHints {
		if h.line.MatchString(r.line(pos.Line)) {
			message += h.hint
			break
		}
	}
	r.fail(pos, "invalid YAML: %s", message)
}

func (r *yamlReader) node(n ast.Node) *node {
	if n == nil || r.broken {
		return &node{kind: nullNode, pos: Position{File: r.name}}
	}
	pos := r.position(n.GetToken())
	switch n := n.(type) {
	case *ast.NullNode:
		return &node{kind: nullNode, pos: pos, text: n.Token.Value, weight: 8}
	case *ast.StringNode:
		return scalar(pos, n.Value, n.Token.Type == token.SingleQuoteType || n.Token.Type == token.DoubleQuoteType)
	case *ast.LiteralNode:
		return scalar(pos, n.Value.Value, true)
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return scalar(pos, n.GetToken().Value, false)
	case *ast.SequenceNode:
		return r.list(pos, n)
	case *ast.MappingNode:
		if !n.IsFlowStyle && len(n.Values) > 0 {
			// The YAML library places a mapping at its first colon. Error messages are clearer if they point at its
			// first key.
			pos = r.position(n.Values[0].Key.GetToken())
		}
		return r.mapping(pos, n.Values)
	case *ast.MappingKeyNode:
		return r.node(n.Value)
	case *ast.AnchorNode:
		target := r.node(n.Value)
		r.anchors[n.Name.GetToken().Value] = target
		return target
	case *ast.AliasNode:
		return r.alias(pos, n.Value.GetToken().Value)
	case *ast.TagNode:
		if tagged := r.node(n.Value); n.Start.Value == "!!str" && tagged.kind == scalarNode {
			return scalar(pos, tagged.text, true)
		}
		return r.fail(pos, "the YAML tag %s is not supported; put text that begins with ! in quotes", quote(n.Start.Value))
	default:
		return r.fail(pos, "invalid YAML: unexpected %s", n.Type())
	}
}

func scalar(pos Position, s string, quoted bool) *node {
	return &node{kind: scalarNode, pos: pos, text: s, quoted: quoted, weight: 8 + len(s)}
}

// alias resolves a YAML alias. It cannot make a cycle, since an anchor is known only once its whole node has
// been read.
func (r *yamlReader) alias(pos Position, name string) *node {
	target, ok := r.anchors[name]
	if !ok {
		return r.fail(pos, "no anchor %s comes before this alias; if it is a pattern, put it in quotes: %s", quote("&"+name), quote("*"+name))
	}
	r.expansion += target.weight
	if r.expansion > maxExpansion {
		return r.fail(pos, "aliases expand to more than %d MiB", maxExpansion>>20)
	}
	use := *target
	use.pos = pos
	return &use
}

func (r *yamlReader) list(pos Position, seq *ast.SequenceNode) *node {
	n := &node{kind: listNode, pos: pos, height: 1, weight: 8}
	for _, value := range seq.Values {
		item := r.node(value)
		// The YAML parser reads the keys that follow an empty "-" as that list item's value, even where their
		// indentation says that the list has ended. Such a file is refused.
		if m, ok := value.(*ast.MappingNode); ok && !seq.IsFlowStyle && !m.IsFlowStyle && item.pos.Column <= pos.Column {
			return r.fail(item.pos, `the "-" before this line has no value; remove it, or indent this line`)
		}
		n.items = append(n.items, item)
		n.count(item)
	}
	if n.height > maxDepth {
		return r.tooDeep(pos)
	}
	return n
}

func (r *yamlReader) mapping(pos Position, pairs []*ast.MappingValueNode) *node {
	n := &node{kind: mappingNode, pos: pos, height: 1, weight: 8}
	seen := make(map[string]Position, len(pairs))
	add := func(e entry) {
		seen[e.key.text] = e.key.pos
		n.entries = append(n.entries, e)
		n.count(e.key)
		n.count(e.value)
	}
	var merged []*node
	for _, pair := range pairs {
		if pair.Key.IsMergeKey() {
			if from := r.node(pair.Value); from.kind == listNode {
				merged = append(merged, from.items...)
			} else {
				merged = append(merged, from)
			}
			continue
		}
		key, value := r.node(pair.Key), r.node(pair.Value)
		if r.broken {
			return value
		}
		if key.kind == listNode || key.kind == mappingNode {
			return r.fail(key.pos, "a key must be text, not %s", key.kind)
		}
		if first, ok := seen[key.text]; ok {
			r.errorf(key.pos, "duplicate key %s, first on line %d", quote(key.text), first.Line)
			continue
		}
		add(entry{key, value})
	}
	// With YAML's merge key "<<", the mapping's own keys win over merged ones, and an earlier merge wins over a
	// later one.
	for _, from := range merged {
		if from.kind != mappingNode {
			return r.fail(from.pos, "<< merges mappings, not %s", from.kind)
		}
		for _, e := range from.entries {
			if _, ok := seen[e.key.text]; !ok {
				add(e)
			}
		}
	}
	if n.height > maxDepth {
		return r.tooDeep(pos)
	}
	return n
}
