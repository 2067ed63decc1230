package composition

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// The YAML parser recurses without limit, takes quadratic time over keys, empty
// values and documents, and misreads a few forms without a word. This file
// refuses all that from the tokens, before the parser sees them.

const (
	maxTokens    = 100_000
	maxKeys      = 4096 // of one indented mapping
	maxKeyLength = 1024 // YAML's own limit; the parser copies a key for each node below it
	maxMarkers   = 16   // "---" and "..."
)

func (r *yamlReader) checkTokens(tokens token.Tokens) {
	if len(tokens) > maxTokens {
		r.fail(Position{File: r.name}, "the file has more than %d keys, values, comments and punctuation marks", maxTokens)
		return
	}
	markers, checkedLine := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.DocumentHeaderType, token.DocumentEndType:
			if markers++; markers > maxMarkers {
				r.fail(r.position(t), "the file must be one YAML document")
			}
		case token.StringType:
			r.checkTabs(t)
		case token.DoubleQuoteType:
			r.checkTabs(t)
			if t.Position.Line != checkedLine && strings.Contains(t.Origin, `\`) {
				checkedLine = t.Position.Line
				r.checkEscapes(t)
			}
		case token.MappingValueType:
			if t.Prev != nil && len(t.Prev.Value) > maxKeyLength {
				r.fail(r.position(t.Prev), "a key is longer than %d bytes", maxKeyLength)
			}
		case token.AnchorType, token.TagType:
			if stacked(t) {
				r.fail(r.position(t), "invalid YAML: a value has at most one anchor and one tag")
			}
		default:
		}
		if r.broken {
			return
		}
	}
	r.checkNesting(tokens)
}

// stacked reports whether t begins more anchors and tags than a mapping and its
// first key could have between them.
func stacked(t *token.Token) bool {
	for range 5 {
		switch {
		case t != nil && t.Type == token.TagType:
			t = t.Next
		case t != nil && t.Type == token.AnchorType && t.Next != nil:
			t = t.Next.Next // past its name
		default:
			return false
		}
	}
	return true
}

var (
	doubleQuoted = regexp.MustCompile(`"([^"\\]|\\.)*"`)
	validEscape  = regexp.MustCompile(`\\([^xuU]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
)

// checkEscapes reads t's whole line, since tokens do not keep an escape's digits.
// The lexer takes any letters for those, as in "C:\users".
func (r *yamlReader) checkEscapes(t *token.Token) {
	for _, s := range doubleQuoted.FindAllString(r.line(t.Position.Line), -1) {
		if strings.Contains(validEscape.ReplaceAllString(s, ""), `\`) {
			r.fail(r.position(t), `invalid YAML: \x, \u or \U lacks its hex digits; for a backslash, use single quotes`)
		}
	}
}

// checkTabs looks for a tab within a value: the lexer drops it, or the text after it.
func (r *yamlReader) checkTabs(t *token.Token) {
	if header := t.Prev; t.Type == token.StringType && header != nil {
		if header.Type == token.CommentType && header.Prev != nil {
			header = header.Prev
		}
		if header.Type == token.LiteralType || header.Type == token.FoldedType {
			return
		}
	}
	if strings.Contains(strings.TrimSpace(t.Origin), "\t") {
		r.fail(r.position(t), `a value holds a tab; write it as \t in double quotes`)
	}
}

// checkNesting follows indentation and brackets, to bound depth and keys.
func (r *yamlReader) checkNesting(tokens token.Tokens) {
	type block struct{ column, keys int }
	var blocks []block // the open indented lists and mappings
	brackets := 0
	start := 0 // the column at which the key or item being read began
	for i, t := range tokens {
		if i == 0 || tokens[i-1].Position.Line != t.Position.Line || opensBlock(tokens[i-1]) {
			start = t.Position.Column
		}
		switch {
		case t.Type == token.SequenceStartType || t.Type == token.MappingStartType:
			brackets++
		case t.Type == token.SequenceEndType || t.Type == token.MappingEndType:
			brackets = max(brackets-1, 0)
		case brackets > 0 && t.Type == token.StringType && strings.Contains(t.Value, ": "):
			r.fail(r.position(t), `invalid YAML: a value runs into the next key; add a comma, or put the value in quotes`)
			return
		case brackets == 0 && opensBlock(t):
			for len(blocks) > 0 && blocks[len(blocks)-1].column > start {
				blocks = blocks[:len(blocks)-1]
			}
			if len(blocks) == 0 || blocks[len(blocks)-1].column < start {
				blocks = append(blocks, block{column: start})
			}
			if top := &blocks[len(blocks)-1]; t.Type != token.SequenceEntryType {
				if top.keys++; top.keys > maxKeys {
					r.fail(r.position(t), "a mapping has more than %d keys", maxKeys)
					return
				}
			}
		}
		if len(blocks)+brackets > maxDepth {
			r.tooDeep(r.position(t))
			return
		}
	}
}

func opensBlock(t *token.Token) bool {
	return t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType || t.Type == token.MappingValueType
}
