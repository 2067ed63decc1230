package edit

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// This file turns a change to the tree into splices that follow the layout around it.

func (s *syntax) lineStart(offset int) int { return strings.LastIndexByte(s.text[:offset], '\n') + 1 }

// lineEnd returns the offset of the line feed that ends the line at offset.
func (s *syntax) lineEnd(offset int) int { return offset + strings.IndexByte(s.text[offset:], '\n') }

func (s *syntax) column(offset int) int {
	return utf8.RuneCountInString(s.text[s.lineStart(offset):offset])
}

// lineAt returns the indentation of the line at offset, and the rest of that line.
func (s *syntax) lineAt(offset int) (margin, content string) {
	line := s.text[s.lineStart(offset):s.lineEnd(offset)]
	content = strings.TrimLeft(line, " \t")
	return line[:len(line)-len(content)], content
}

func (s *syntax) beginsLine(offset int) bool {
	return strings.Trim(s.text[s.lineStart(offset):offset], " \t") == ""
}

// endsLine reports whether nothing but a comment follows offset on its line.
func (s *syntax) endsLine(offset int) bool { return s.nextToken(offset) > s.lineEnd(offset) }

var spaceAndComments = regexp.MustCompile(`^(?:\s|#.*)*`)

// nextToken returns the offset of the first token at or after offset that is not a comment.
func (s *syntax) nextToken(offset int) int {
	return offset + len(spaceAndComments.FindString(s.text[offset:]))
}

// afterBlankLines returns the start of the first line that is not blank, from the line that begins at start.
func (s *syntax) afterBlankLines(start int) int {
	return s.lineStart(len(s.text) - len(strings.TrimLeft(s.text[start:], " \t\n")))
}

// beforeBlankLines returns the start of the blank lines that come just before the line that begins at start.
func (s *syntax) beforeBlankLines(start int) int {
	return min(start, s.lineEnd(len(strings.TrimRight(s.text[:start], " \t\n")))+1)
}

// lastScalar returns the node with which n's text ends, if that is no closing bracket.
func (n *node) lastScalar() *node {
	for n.wantsLines() {
		n = n.last().value
	}
	return n
}

// keepsBlankLines reports whether n is a block scalar whose value includes the blank lines after it.
func (s *syntax) keepsBlankLines(n *node) bool {
	return strings.Contains(s.text[n.header.start:n.header.end], "+")
}

// style works out how the file spells its values. A file is taken for JSON if it begins like JSON, so that new
// lines also fit a JSON file that has comments.
func (s *syntax) style() style {
	st := style{json: !s.root.block && s.root.entries[0].key.quote == '"', step: "  "}
	if margin, _ := s.lineAt(s.root.entries[0].start); st.json && margin != "" {
		st.step = margin
	}
	for _, e := range s.root.entries {
		if depth := s.column(e.value.start) - s.column(e.start); e.value.block && !e.value.inFlow && depth > 0 {
			st.step = strings.Repeat(" ", depth)
			break
		}
	}
	return st
}

// head returns the start of an entry's first line, with the comments that stand directly above it at its indentation.
// An entry that has been commented out is no part of the one below it.
func (s *syntax) head(e *entry) int {
	start := s.lineStart(e.start)
	own, _ := s.lineAt(start)
	for start > 0 {
		margin, content := s.lineAt(start - 1)
		if margin != own || !s.isComment(start-1) || commentedOut.MatchString(content) {
			break
		}
		start = s.lineStart(start - 1)
	}
	return start
}

var commentedOut = regexp.MustCompile(`^#+(\s*(- +(\w+:|[{&*<])|\{)|\s{2,}(- |[\w-]+:))`)

// isComment reports whether the line at offset holds a comment and nothing else. A line of a scalar never does.
func (s *syntax) isComment(offset int) bool {
	margin, _ := s.lineAt(offset)
	_, found := slices.BinarySearchFunc(s.comments, s.lineStart(offset)+len(margin), func(c span, start int) int { return c.start - start })
	return found
}

// tail returns the start of the line after an entry, and after the comments below it that are indented further.
func (s *syntax) tail(e *entry) int {
	end, column := s.lineEnd(e.value.end)+1, s.column(e.start)
	for next := s.afterBlankLines(end); next < len(s.text) && s.isComment(next); next = s.afterBlankLines(end) {
		if margin, _ := s.lineAt(next); len(margin) <= column {
			break
		}
		end = s.lineEnd(next) + 1
	}
	return end
}

func (s *syntax) insertLines(at, column int, lines []string) splice {
	return insert(at, strings.Join(indented(strings.Repeat(" ", column), lines), "\n")+"\n")
}

// erase deletes a span with the spaces before it, or whole lines if nothing else is on them.
func (s *syntax) erase(at span) splice {
	rest := s.text[at.end:s.lineEnd(at.end)]
	switch spaces := len(rest) - len(strings.TrimLeft(rest, " \t")); {
	case !s.beginsLine(at.start):
		at.start = len(strings.TrimRight(s.text[:at.start], " \t"))
	case spaces == len(rest):
		at = span{s.lineStart(at.start), s.lineEnd(at.end) + 1}
	default:
		at.end += spaces
	}
	return splice{span: at}
}

// replace puts value in place of old, which is a scalar, a null, an alias, or empty brackets. An anchor on old stays.
func (s *syntax) replace(old, value *node) []splice {
	st, e := s.style(), old.entry
	if value.wantsLines() && !old.inFlow && e.key != nil && e.value == old {
		lines := s.insertLines(s.tail(e), s.column(e.start)+len(st.step), st.blockLines(value.entries, "- "))
		switch {
		case value.anchor != "":
			return []splice{{old.span, value.anchorMark()}, lines}
		case old.start < old.end:
			return []splice{s.erase(old.span), lines}
		}
		return []splice{lines}
	}
	text := st.inline(value, old.inFlow)
	if margin, _ := s.lineAt(e.start); st.json && s.beginsLine(e.start) {
		text = st.spread(value, margin)
	}
	if old.start == old.end {
		text = " " + text
	}
	if e.value == old && e.key != nil && e.mark == e.key.end { // In braces, a key may stand without a colon.
		text = ":" + text
	}
	return []splice{{old.span, text + s.commentIn(old.span)}}
}

// commentIn returns the comment on the first line of a block scalar, with a space before it.
func (s *syntax) commentIn(at span) string {
	if i := slices.IndexFunc(s.comments, func(c span) bool { return at.holds(c.start) }); i >= 0 {
		return " " + s.text[s.comments[i].start:s.comments[i].end]
	}
	return ""
}

// extend adds the entries of more at the end of n. n is a list or a mapping like more, or a null.
func (s *syntax) extend(n, more *node) []splice {
	switch {
	case len(n.entries) == 0 && s.commentIn(n.span) == "":
		return s.replace(n, more)
	case n.block && n.inFlow: // In a list in brackets, a mapping of one field may stand without braces.
		return []splice{insert(n.start, "{"), insert(n.end, ", "+s.inlineEntries(more)+"}")}
	case n.block:
		return s.extendBlock(n, more)
	case len(n.entries) == 0:
		return []splice{insert(n.start+1, s.inlineEntries(more))}
	}
	return s.extendFlow(n, more)
}

func (s *syntax) inlineEntries(n *node) string {
	text := s.style().inline(n, true)
	return text[1 : len(text)-1]
}

func (s *syntax) extendBlock(n, more *node) []splice {
	last, dash := n.last(), "- "
	if first := last.value.outer().start; n.kind == listKind && first < s.lineEnd(last.start) && first > last.mark {
		dash = "-" + strings.Repeat(" ", first-last.mark)
	}
	added := s.insertLines(s.tail(last), s.column(last.start), s.style().blockLines(more.entries, dash))
	if head := s.head(last); n.kind == listKind && len(n.entries) > 1 && s.beforeBlankLines(head) < head && !s.keepsBlankLines(last.value.lastScalar()) {
		added.text = "\n" + added.text // Blank lines stand between the list's items.
	}
	return []splice{added}
}

// commaAfter returns the span of the comma that follows an entry in brackets.
func (s *syntax) commaAfter(e *entry) (span, bool) {
	at := s.nextToken(e.value.end)
	return span{at, at + 1}, s.text[at] == ','
}

func (s *syntax) extendFlow(n, more *node) []splice {
	last, st := n.last(), s.style()
	if !s.beginsLine(last.start) {
		return []splice{insert(last.value.end, ", "+s.inlineEntries(more))}
	}
	margin, _ := s.lineAt(last.start)
	isSpread := st.json && (n.kind == mappingKind || last.value.end > s.lineEnd(last.start))
	parts := make([]string, len(more.entries))
	for i, e := range more.entries {
		value := st.inline(e.value, true)
		if isSpread {
			value = st.spread(e.value, margin)
		}
		parts[i] = margin + st.label(e, true) + value
	}
	text := strings.Join(parts, ",\n")
	// The new lines go after any comment on the last entry, so that the comment stays with that entry.
	switch comma, ok := s.commaAfter(last); {
	case ok && comma.start < s.lineEnd(last.value.end) && s.endsLine(comma.end):
		return []splice{insert(s.tail(last), text+",\n")}
	case !ok && s.endsLine(last.value.end):
		return []splice{insert(last.value.end, ","), insert(s.tail(last), text+"\n")}
	}
	return []splice{insert(last.value.end, ",\n"+text)}
}

// remove deletes an item of a list, with the comments that belong to it.
func (s *syntax) remove(e *entry) []splice {
	siblings := e.parent.entries
	switch {
	case !e.parent.block:
		return s.removeFromFlow(e)
	case len(siblings) > 1:
		return []splice{{span: s.linesOf(e)}}
	}
	// A block list cannot be empty, so brackets take its place.
	after := max(e.parent.entry.mark, e.parent.anchorAt.end)
	return []splice{insert(after, " []"), {span: s.linesOf(e)}}
}

// linesOf returns the lines of a list's item, with its comments and with the blank lines that would be left over.
func (s *syntax) linesOf(e *entry) span {
	at := span{s.head(e), s.tail(e)}
	wide := span{s.beforeBlankLines(at.start), s.afterBlankLines(at.end)}
	switch i := slices.Index(e.parent.entries, e); {
	case i > 0 && s.keepsBlankLines(e.parent.entries[i-1].value.lastScalar()):
		at.end = wide.end
	case e == e.parent.last():
		at.start = wide.start
	case i == 0 || wide.start < at.start:
		at.end = wide.end
	}
	return at
}

func (s *syntax) removeFromFlow(e *entry) (splices []splice) {
	n, at := e.parent, e.span()
	i := slices.Index(n.entries, e)
	comma, hasComma := s.commaAfter(e)
	if !hasComma && i > 0 {
		comma, _ = s.commaAfter(n.entries[i-1])
	}
	switch {
	case hasComma && comma.start < s.lineEnd(at.end):
		at.end = comma.end
	case !hasComma && i > 0 && comma.start >= s.lineStart(at.start):
		at.start = comma.start
	case hasComma || i > 0:
		splices = append(splices, s.erase(comma))
	}
	switch {
	case s.beginsLine(at.start) && s.endsLine(at.end):
		at = s.linesOf(e)
	case hasComma && !s.endsLine(at.end):
		at.end = s.nextToken(at.end)
	default:
		at = s.erase(at).span
	}
	if left := s.text[n.start:at.start] + s.text[at.end:n.end]; strings.Join(strings.Fields(left), "") == "[]" {
		return []splice{{n.span, "[]"}}
	}
	return append(splices, splice{span: at})
}
