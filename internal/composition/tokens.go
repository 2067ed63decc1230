package composition

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"
)

// The YAML library's parser recurses without limit, takes quadratic time over keys, empty values and documents,
// and silently misreads a few forms. This file finds such input in the tokens and refuses it before the parser
// runs.

const (
	maxTokens = 100_000
	maxKeys   = 4096 // maxKeys bounds the keys of one indented mapping.
	// maxKeyPath bounds the bytes in the keys that lead to a value. The parser copies those keys for each value.
	maxKeyPath = 1024
	maxMarkers = 16 // maxMarkers bounds the document markers "---" and "...".

	scanStep = 512 << 10
	// maxRescans bounds the YAML scanner's quadratic work: the file's size times the length of its longest run of
	// blank lines, "<" or tabs.
	maxRescans = 64 << 20
)

// tokenize returns the tokens of source up to the first invalid one. It stops early once it has more than
// maxTokens. The scanner cannot be interrupted, and may allocate 250 bytes for each byte that it reads. So it is
// run on ever longer prefixes of a long source.
func tokenize(source string) token.Tokens {
	for end := scanStep; ; end += scanStep {
		var s scanner.Scanner
		s.Init(source[:min(end, len(source))])
		scanned, _ := s.Scan() // The last token holds any error, and the parser reports it.
		if end >= len(source) || len(scanned) > maxTokens {
			var tokens token.Tokens
			tokens.Add(scanned...) // Add also links each token to its neighbours.
			return tokens
		}
	}
}

// checkRepetition refuses long stretches of blank lines, "<" or tabs, over which the scanner takes quadratic time. The
// larger the file, the shorter such a stretch must be.
func (r *yamlReader) checkRepetition(size int) {
	most := maxRescans / max(size, 1)
	if most >= size {
		return
	}
	angles := strings.Repeat("<", most+1)
	blank := 0
	for i, line := range r.lines {
		blank++
		if strings.TrimLeft(line, " ") != "" {
			blank = 0
		}
		if blank > most || strings.Contains(line, angles) || strings.Count(line, "\t") > most {
			r.fail(Position{File: r.name, Line: i + 1, Column: 1}, `a file of this size cannot have more than %d blank lines or "<" in a row, or tabs in a line`, most)
			return
		}
	}
}

func (r *yamlReader) checkTokens(tokens token.Tokens) {
	if len(tokens) > maxTokens {
		r.fail(Position{File: r.name}, "the file has more than %d keys, values, comments and punctuation marks", maxTokens)
		return
	}
	markers, checkedLine := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.DocumentHeaderType, token.DocumentEndType:
			markers++
			if markers > maxMarkers {
				r.fail(r.position(t), "the file must be one YAML document")
			}
		case token.StringType, token.NullType, token.BoolType, token.FloatType, token.InfinityType, token.NanType,
			token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType:
			r.checkTabs(t)
		case token.DoubleQuoteType:
			r.checkTabs(t)
			if t.Position.Line != checkedLine && strings.Contains(t.Origin, `\`) {
				checkedLine = t.Position.Line
				r.checkEscapes(t)
			}
		case token.AnchorType, token.TagType:
			if tooManyAnchorsAndTags(t) {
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

// tooManyAnchorsAndTags reports whether five YAML anchors and tags follow each other from the token t. Valid YAML
// has at most four in a row: one of each on a mapping, and on its first key.
func tooManyAnchorsAndTags(t *token.Token) bool {
	for range 5 {
		switch {
		case t != nil && t.Type == token.TagType:
			t = t.Next
		case t != nil && t.Type == token.AnchorType && t.Next != nil:
			t = t.Next.Next // Skip the anchor and its name.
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

// checkEscapes refuses \x, \u and \U without their hex digits, as in "C:\users", where the lexer would take any
// letters for digits. It reads t's whole line, since tokens do not keep an escape's digits.
func (r *yamlReader) checkEscapes(t *token.Token) {
	for _, s := range doubleQuoted.FindAllString(r.line(t.Position.Line), -1) {
		if strings.Contains(validEscape.ReplaceAllString(s, ""), `\`) {
			r.fail(r.position(t), `invalid YAML: \x, \u or \U lacks its hex digits; for a backslash, use single quotes`)
		}
	}
}

// checkTabs refuses a tab inside a value, because the lexer would drop the tab or the text after it.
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
	var levels []level // levels holds the open lists and mappings: first the indented ones, then those in brackets.
	brackets := 0
	start := 0 // start is the column at which the current key or item began.
	for i, t := range tokens {
		if i == 0 || tokens[i-1].Position.Line != t.Position.Line || opensBlock(tokens[i-1]) {
			start = t.Position.Column
		}
		switch {
		case t.Type == token.SequenceStartType || t.Type == token.MappingStartType:
			levels = append(levels, level{})
			brackets++
		case brackets > 0 && (t.Type == token.SequenceEndType || t.Type == token.MappingEndType):
			levels = levels[:len(levels)-1]
			brackets--
		case brackets > 0 && t.Type == token.StringType && strings.Contains(t.Value, ": "):
			r.fail(r.position(t), `invalid YAML: a value runs into the next key; add a comma, or put the value in quotes`)
		case brackets == 0 && opensBlock(t):
			for len(levels) > 0 && levels[len(levels)-1].column > start {
				levels = levels[:len(levels)-1]
			}
			if len(levels) == 0 || levels[len(levels)-1].column < start {
				levels = append(levels, level{column: start})
			}
			if top := &levels[len(levels)-1]; t.Type != token.SequenceEntryType {
				top.keys++
				if top.keys > maxKeys {
					r.fail(r.position(t), "a mapping has more than %d keys", maxKeys)
				}
			}
		}
		if len(levels) > maxDepth {
			r.tooDeep(r.position(t))
		}
		if t.Type == token.MappingValueType {
			r.checkKey(t.Prev, levels)
		}
		if r.broken {
			return
		}
	}
}

// A level is a list or mapping that is being read.
type level struct {
	column, keys int // column and keys are set only for an indented level.
	keyLength    int // keyLength is the length of the mapping's latest key.
}

// checkKey records the length of the key that ends at the token t, and refuses a path of keys that is longer
// than maxKeyPath.
func (r *yamlReader) checkKey(t *token.Token, levels []level) {
	for t != nil && t.Type == token.CommentType {
		t = t.Prev
	}
	if t == nil {
		return
	}
	levels[len(levels)-1].keyLength = len(t.Value)
	path := 0
	for _, l := range levels {
		path += l.keyLength
	}
	if path > maxKeyPath {
		r.fail(r.position(t), "a key, with the keys that it is under, is longer than %d bytes", maxKeyPath)
	}
}

func opensBlock(t *token.Token) bool {
	return t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType || t.Type == token.MappingValueType
}
