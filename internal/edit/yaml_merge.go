package edit

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Encoding a composition anew would lose its comments and layout, so new settings are spliced into its text, at places
// that the YAML parser finds. The text is parsed again after each splice. The caller must check the result with the
// composition's own parser before it is saved.

var errLayout = errors.New("frockhost cannot safely edit it as it is written")

// topLevel stands for the composition's own fields, where a merge takes the index of a package.
const topLevel = -1

// merge returns the valid composition doc with fields merged into one of its packages, or into its top level. A
// mapping is merged field by field, and a list gains the new items. Any other value is replaced, and so is args.
func merge(doc string, pkg int, fields yamlMapping) (string, error) {
	return mergeAt(doc, pkg, nil, fields)
}

func mergeAt(doc string, pkg int, path []string, fields yamlMapping) (string, error) {
	for _, f := range fields {
		parent, err := findMapping(doc, pkg, path)
		if err != nil {
			return "", err
		}
		t, old := yamlDocument(doc), findField(parent, f.key)
		inner, isMapping := f.value.(yamlMapping)
		items, isList := f.value.(yamlList)
		switch {
		case old == nil:
			doc, err = t.addField(parent, f)
		case isMapping && unanchored(old.Value).Type() != ast.NullType:
			doc, err = mergeAt(doc, pkg, append(slices.Clone(path), f.key), inner)
		case isList && f.key != "args" && unanchored(old.Value).Type() != ast.NullType:
			doc, err = t.addItems(unanchored(old.Value), items)
		default:
			doc, err = t.replaceValue(old, f.value, parent.IsFlowStyle)
		}
		if err != nil {
			return "", err
		}
	}
	return doc, nil
}

func findMapping(doc string, pkg int, path []string) (*ast.MappingNode, error) {
	file, err := parser.ParseBytes([]byte(doc), 0)
	if err != nil || len(file.Docs) == 0 {
		return nil, errLayout
	}
	node := file.Docs[len(file.Docs)-1].Body
	descend := func(key string) {
		parent, _ := unanchored(node).(*ast.MappingNode)
		node = nil
		if f := findField(parent, key); f != nil {
			node = unanchored(f.Value)
		}
	}
	if pkg != topLevel {
		descend("packages")
		packages, ok := node.(*ast.SequenceNode)
		if !ok || pkg >= len(packages.Values) {
			return nil, errLayout
		}
		node = packages.Values[pkg]
	}
	for _, key := range path {
		descend(key)
	}
	found, ok := unanchored(node).(*ast.MappingNode)
	if !ok {
		return nil, errLayout
	}
	return found, nil
}

// findField returns the field of m that has the given key, or nil. m may be nil.
func findField(m *ast.MappingNode, key string) *ast.MappingValueNode {
	if m == nil {
		return nil
	}
	for _, f := range m.Values {
		if f.Key.GetToken().Value == key {
			return f
		}
	}
	return nil
}

func unanchored(n ast.Node) ast.Node {
	if anchor, ok := n.(*ast.AnchorNode); ok {
		return anchor.Value
	}
	return n
}

// A yamlDocument is the text of a composition, with line feeds alone between its lines.
type yamlDocument string

func (d yamlDocument) isJSON() bool { return strings.HasPrefix(strings.TrimSpace(string(d)), "{") }

func (d yamlDocument) addField(m *ast.MappingNode, f yamlField) (string, error) {
	switch {
	case findField(m, "<<") != nil:
		return "", errLayout // The new field might hide one that the merge key brings in.
	case m.IsFlowStyle:
		return d.extendFlow(m.Start, f.flow(d.isJSON()))
	}
	return d.extendBlock(m.Values[0].Key.GetToken(), f.block())
}

func (d yamlDocument) addItems(n ast.Node, items yamlList) (string, error) {
	list, ok := n.(*ast.SequenceNode)
	if !ok {
		return "", errLayout
	}
	var written []string
	for _, item := range items {
		written = append(written, item.flow(d.isJSON()))
	}
	if list.IsFlowStyle {
		return d.extendFlow(list.Start, strings.Join(written, ", "))
	}
	for i := range written {
		written[i] = "- " + written[i]
	}
	return d.extendBlock(list.Start, written)
}

// These match a value of one line after its colon, in a flow and in a block mapping.
var (
	flowScalar  = regexp.MustCompile(`^(?:[ \t]*(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s,}#]+))*`)
	blockScalar = regexp.MustCompile(`^(?:[ \t]*(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s#]\S*))*`)
)

func (d yamlDocument) replaceValue(old *ast.MappingValueNode, value yamlValue, inFlow bool) (string, error) {
	colon, err := d.offset(old.Start)
	if err != nil {
		return "", err
	}
	doc, scalar := string(d), blockScalar
	if inFlow {
		scalar = flowScalar
	}
	end := colon + 1 + len(scalar.FindString(doc[colon+1:]))
	if list, ok := old.Value.(*ast.SequenceNode); ok {
		if !list.IsFlowStyle {
			return "", errLayout
		}
		end, err = d.offset(list.End)
		end++
	}
	return doc[:colon+1] + " " + value.flow(d.isJSON()) + doc[end:], err
}

func (d yamlDocument) extendFlow(bracket *token.Token, addition string) (string, error) {
	open, err := d.offset(bracket)
	if err != nil {
		return "", err
	}
	return extendFlow(string(d), open, addition, "\n"), nil
}

// extendBlock adds lines to the block mapping or list whose first key or dash is given, with the same indentation.
func (d yamlDocument) extendBlock(first *token.Token, lines []string) (string, error) {
	at, err := d.offset(first)
	if err != nil {
		return "", err
	}
	doc := endLine(string(d), "\n")
	indent := at - (strings.LastIndexByte(doc[:at], '\n') + 1)
	at += strings.IndexByte(doc[at:], '\n') + 1
	end := at
scan:
	for line := range strings.Lines(doc[at:]) {
		at += len(line)
		content, depth := strings.TrimSpace(line), len(line)-len(strings.TrimLeft(line, " "))
		isSibling := depth == indent && (first.Type != token.SequenceEntryType || strings.HasPrefix(content, "-")) && content != "..."
		switch {
		case content == "", content[0] == '#' && depth <= indent: // Such a comment may be about what follows.
		case depth > indent, isSibling:
			end = at
		default:
			break scan
		}
	}
	margin := strings.Repeat(" ", indent)
	return doc[:end] + margin + strings.Join(lines, "\n"+margin) + "\n" + doc[end:], nil
}

// offset returns where a token begins. The library's columns are wrong after tabs and escapes, so the token is found
// by looking for each token of its line in turn.
func (d yamlDocument) offset(t *token.Token) (int, error) {
	var onLine []*token.Token
	for before := t; before != nil && before.Position.Line == t.Position.Line; before = before.Prev {
		if before.Type != token.ImplicitNullType {
			onLine = append(onLine, before)
		}
	}
	lines := strings.SplitAfterN(string(d), "\n", t.Position.Line)
	start, end := 0, len(d)-len(lines[len(lines)-1])
	for _, next := range slices.Backward(onLine) {
		rest, written := string(d[end:]), strings.TrimSpace(next.Origin)
		if next.Type == token.DoubleQuoteType {
			written = doubleQuoted.FindString(rest) // The library drops parts of escapes from a token's text.
		}
		i := strings.Index(rest, written)
		if i < 0 {
			return 0, errLayout
		}
		start = end + i
		end = start + len(written)
	}
	return start, nil
}

var doubleQuoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
