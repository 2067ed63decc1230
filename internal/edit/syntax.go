package edit

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type kind int

const (
	nullKind kind = iota
	scalarKind
	listKind
	mappingKind
	aliasKind
)

// A node is a YAML value. One that is read from the text has spans, and one that is yet to be written has none.
type node struct {
	kind    kind
	text    string // text is a scalar's value, or the name that an alias refers to.
	typed   bool   // typed is true for a scalar that is a number or a boolean, and not a string.
	quote   byte   // quote is the mark around a scalar, or 0 if the scalar is plain wherever that is safe.
	block   bool   // block is true for a list or mapping with lines of its own and no brackets.
	entries []*entry

	span             // span leaves out the anchor. It is empty for a null that is not spelt out.
	anchor   string  // anchor is the name by which aliases refer to the node.
	anchorAt span    // anchorAt covers the "&" and the name.
	aliases  []*node // aliases refer to this node, and are in the file's order.
	target   *node   // target is the node that an alias refers to.
	entry    *entry  // entry holds the node as its key or value. It is nil for the root.
	inFlow   bool    // inFlow is true inside brackets.
	header   span    // header covers the "|" or ">" of a block scalar, with its indicators.
}

// An entry is an item of a list or a field of a mapping.
type entry struct {
	key, value *node // key is nil in a list.
	merges     bool  // merges is true for YAML's merge key, "<<".
	parent     *node
	start      int // start is the offset of the dash, the key, or an item in brackets.
	mark       int // mark is the offset after the dash or the colon.
}

func (e *entry) span() span { return span{e.start, e.value.end} }

// outer returns the node's span with its anchor.
func (n *node) outer() span {
	if n.anchor == "" {
		return n.span
	}
	return span{min(n.anchorAt.start, n.start), n.end}
}

// A syntax is a text with its tree.
type syntax struct {
	text     string // text has a line feed after every line.
	root     *node
	comments []span
	anchors  []*node // anchors holds the nodes that have one, in the order in which they end.
}

// parse reads text. endLast is false if the file has no line break after its last line, which a block scalar there
// would otherwise gain.
func parse(text string, endLast bool) (s *syntax, err error) {
	defer func() {
		if p := recover(); p != nil {
			s, err = nil, fmt.Errorf("the YAML library failed: %v", p)
		}
	}()
	scanned := text
	if !endLast {
		scanned = strings.TrimSuffix(text, "\n")
	}
	tokens := lexer.Tokenize(scanned)
	b := &builder{syntax: &syntax{text: text}, named: map[string]*node{}, spans: make(map[*token.Token]span, len(tokens))}
	if err := b.locate(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, err
	}
	for _, doc := range file.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			b.root = b.node(doc.Body, 0, false)
			return b.syntax, b.err
		}
	}
	return nil, errors.New("the text holds no document")
}

// A builder turns the library's tree into a syntax.
type builder struct {
	*syntax
	spans map[*token.Token]span
	named map[string]*node // named holds the latest node with each anchor.
	err   error
}

var quotedScalar = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)

// locate finds each token in the text. The library's own offsets and columns are wrong after tabs, escapes and
// comments. But nothing except white space lies between two tokens, so each one begins where the last one ends.
func (b *builder) locate(tokens token.Tokens) error {
	rest := b.text
	for _, t := range tokens {
		start, next, found := len(b.text)-len(strings.TrimLeftFunc(rest, unicode.IsSpace)), rest, true
		switch t.Type {
		case token.CommentType:
			next = b.text[b.lineEnd(start):]
			b.comments = append(b.comments, span{start, b.lineEnd(start)})
		case token.SingleQuoteType, token.DoubleQuoteType:
			written := quotedScalar.FindString(b.text[start:])
			next, found = b.text[start+len(written):], written != ""
		default:
			// Folding and indentation change only the white space in a scalar, so its words are as they were written.
			for word := range strings.FieldsSeq(t.Value) {
				if found {
					next, found = strings.CutPrefix(strings.TrimLeftFunc(next, unicode.IsSpace), word)
				}
			}
		}
		if !found {
			return fmt.Errorf("the YAML library misreads line %d", 1+strings.Count(b.text[:start], "\n"))
		}
		end := len(b.text) - len(next)
		b.spans[t], rest = span{min(start, end), end}, next
	}
	return nil
}

// node converts n. A null that is not spelt out is placed at the offset after.
func (b *builder) node(n ast.Node, after int, inFlow bool) *node {
	out := &node{inFlow: inFlow, span: span{after, after}}
	switch n := n.(type) {
	case *ast.NullNode:
		if at, ok := b.spans[n.Token]; ok {
			out.span, out.text = at, n.Token.Value
		}
	case *ast.MappingKeyNode:
		return b.node(n.Value, b.spans[n.Start].end, inFlow)
	case *ast.AnchorNode:
		return b.anchored(n, inFlow)
	case *ast.AliasNode:
		name := n.Value.GetToken()
		out.kind, out.text, out.span = aliasKind, name.Value, span{b.spans[n.Start].start, b.spans[name].end}
		b.link(out)
	case *ast.TagNode: // A composition's only tag is !!str.
		out = b.node(n.Value, b.spans[n.Start].end, inFlow)
		out.start, out.typed = b.spans[n.Start].start, false
	case *ast.LiteralNode:
		b.blockScalar(out, n)
	case *ast.SequenceNode:
		b.list(out, n)
	case *ast.MappingNode:
		b.mapping(out, n)
	default:
		b.scalar(out, n.GetToken())
	}
	return out
}

func (b *builder) anchored(n *ast.AnchorNode, inFlow bool) *node {
	name := n.Name.GetToken()
	at := span{b.spans[n.Start].start, b.spans[name].end}
	out := b.node(n.Value, at.end, inFlow)
	out.anchor, out.anchorAt = name.Value, at
	b.named[out.anchor], b.anchors = out, append(b.anchors, out)
	return out
}

func (b *builder) link(alias *node) {
	target, ok := b.named[alias.text]
	if !ok {
		b.err = fmt.Errorf("no anchor comes before the alias %q", alias.text)
		return
	}
	alias.target, target.aliases = target, append(target.aliases, alias)
}

func (b *builder) scalar(out *node, t *token.Token) {
	out.kind, out.text, out.span = scalarKind, t.Value, b.spans[t]
	if t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType {
		out.quote = b.text[out.start]
	} else {
		out.typed = typedScalar.MatchString(out.text)
	}
}

func (b *builder) blockScalar(out *node, n *ast.LiteralNode) {
	out.kind, out.text, out.quote, out.header = scalarKind, n.Value.Value, '"', b.spans[n.Start]
	out.span = span{out.header.start, max(out.header.end, b.spans[n.Value.Token].end)}
	if b.keepsBlankLines(out) {
		out.end = b.afterBlankLines(b.lineEnd(out.end)+1) - 1
	}
}

func (b *builder) list(out *node, n *ast.SequenceNode) {
	out.kind, out.block = listKind, !n.IsFlowStyle
	for _, item := range n.Entries {
		at := b.spans[item.Start]
		e := &entry{start: at.start, mark: at.end, value: b.node(item.Value, at.end, out.inFlow || !out.block)}
		if !out.block {
			e.start = e.value.outer().start
		}
		out.adopt(e)
	}
	b.enclose(out, n.Start, n.End)
}

func (b *builder) mapping(out *node, n *ast.MappingNode) {
	out.kind, out.block = mappingKind, !n.IsFlowStyle
	inFlow := out.inFlow || !out.block
	for _, field := range n.Values {
		e := &entry{key: b.node(field.Key, 0, inFlow), merges: field.Key.IsMergeKey(), start: b.spans[field.Key.GetToken()].start}
		e.mark = max(b.spans[field.Start].end, e.key.end)
		e.value, e.key.entry = b.node(field.Value, e.mark, inFlow), e
		out.adopt(e)
	}
	b.enclose(out, n.Start, n.End)
}

func (n *node) adopt(e *entry) {
	e.parent, e.value.entry = n, e
	n.entries = append(n.entries, e)
}

// enclose sets the span of a list or mapping, from its brackets or else from its entries.
func (b *builder) enclose(n *node, opening, closing *token.Token) {
	if n.block {
		n.span = span{n.entries[0].start, n.last().value.end}
	} else {
		n.span = span{b.spans[opening].start, b.spans[closing].end}
	}
}

func (n *node) last() *entry { return n.entries[len(n.entries)-1] }
