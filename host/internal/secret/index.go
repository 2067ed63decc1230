package secret

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An index finds every spelling of every known secret in one pass over a text. It is an Aho-Corasick automaton:
// a trie of the spellings, in which each node also links to the longest proper suffix of its text that is in
// the trie. A scan follows that link when the next byte leads nowhere, so it never goes back in the text. An
// index is never modified after it is built.
type index struct {
	nodes []node
	// first holds the children of the trie's root, and pairs marks the first two bytes of every spelling of a
	// secret. Most of a text starts no such spelling, and a scan skips such text by looking only at pairs.
	first [256]nodeID
	pairs [1 << 16]bool
	// forms holds the spellings of secrets that end at each trie node, in the order in which the vault learnt
	// their secrets.
	forms map[nodeID][]*form
	// margin is the most bytes that one occurrence of a secret can take in a text, if every character is
	// escaped.
	margin int
}

// A nodeID is a position in index.nodes. Zero is the root, and also stands for no node.
type nodeID int32

type node struct {
	child, sibling nodeID
	suffix         nodeID
	// ending is the trie node of the longest spelling of a secret that ends here: this node, or one that its
	// suffix links lead to. It is zero if there is none.
	ending nodeID
	depth  int32
	label  byte
}

// A span is the range of a text in which one spelling of a secret occurs, or several that overlap do.
type span struct {
	start, end int
	form       *form
}

func newIndex(entries []entry) *index {
	x := &index{nodes: make([]node, 1), forms: map[nodeID][]*form{}}
	for _, e := range entries {
		x.margin = max(x.margin, len(e.value)*len(`\u0000`))
		for _, f := range formsOf(e) {
			x.insert(&f)
		}
	}
	x.link()
	return x
}

func (x *index) insert(f *form) {
	var at nodeID
	for _, b := range []byte(f.text) {
		next := x.child(at, b)
		if next == 0 {
			next = nodeID(len(x.nodes))
			x.nodes = append(x.nodes, node{sibling: x.nodes[at].child, depth: x.nodes[at].depth + 1, label: b})
			x.nodes[at].child = next
		}
		if at == 0 {
			x.first[b] = next
		}
		at = next
	}
	x.nodes[at].ending = at
	x.forms[at] = append(x.forms[at], f)
	for second := range 256 {
		if len(f.text) == 1 || f.text[1] == byte(second) {
			x.pairs[pair(f.text[0], byte(second))] = true
		}
	}
}

func pair(first, second byte) uint16 { return uint16(first) | uint16(second)<<8 }

// link sets each node's suffix link. It goes breadth first, since a node's suffix is nearer to the root than
// the node.
func (x *index) link() {
	for queue := []nodeID{0}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for id := x.nodes[parent].child; id != 0; id = x.nodes[id].sibling {
			n := &x.nodes[id]
			if parent != 0 {
				n.suffix = x.step(x.nodes[parent].suffix, n.label)
			}
			n.ending = cmp.Or(n.ending, x.nodes[n.suffix].ending)
			queue = append(queue, id)
		}
	}
}

func (x *index) child(parent nodeID, label byte) nodeID {
	if parent == 0 {
		return x.first[label]
	}
	id := x.nodes[parent].child
	for id != 0 && x.nodes[id].label != label {
		id = x.nodes[id].sibling
	}
	return id
}

// step returns the trie node that a scan reaches from the node at by reading the byte b.
func (x *index) step(at nodeID, b byte) nodeID {
	for {
		next := x.child(at, b)
		if next != 0 || at == 0 {
			return next
		}
		at = x.nodes[at].suffix
	}
}

// maxNesting is how many layers of JSON escaping a search sees through. JSON inside a JSON string has two.
const maxNesting = 3

// find returns the occurrences in text of the spellings of secrets that wanted accepts, in order and with no
// overlap. It sees through JSON's escapes, whether or not all of text is JSON.
func (x *index) find(text string, wanted func(*form) bool) []span {
	return x.findNested(text, wanted, maxNesting)
}

func (x *index) findNested(text string, wanted func(*form) bool, levels int) []span {
	spans := x.scan(text, wanted)
	if levels == 0 || !hasUnusualEscape(text) {
		return spans
	}
	hidden := x.findNested(unescape(text), wanted, levels-1)
	if len(hidden) == 0 {
		return spans
	}
	toEscapedOffsets(text, hidden)
	all := slices.Concat(spans, hidden)
	slices.SortStableFunc(all, func(a, b span) int { return cmp.Compare(a.end, b.end) })
	merged := all[:0]
	for _, s := range all {
		merged = merge(merged, s)
	}
	return merged
}

// scan is like [index.find], but matches the spellings of secrets only byte for byte, and undoes no JSON escapes.
func (x *index) scan(text string, wanted func(*form) bool) []span {
	var (
		spans []span
		at    nodeID
	)
	for i := 0; i < len(text); i++ {
		for at == 0 && i+1 < len(text) && !x.pairs[pair(text[i], text[i+1])] {
			i++
		}
		at = x.step(at, text[i])
		if x.nodes[at].ending == 0 {
			continue
		}
		switch s := x.longest(at, text, i+1, wanted); {
		case s.form == nil:
		case wanted(s.form):
			spans = merge(spans, s)
		default:
			// The match is a mask that is already in the text, such as [secret:name]. Matches inside it, as of a
			// secret whose value is "secret" or its own name, are dropped so that masking twice changes nothing.
			for len(spans) > 0 && spans[len(spans)-1].start >= s.start {
				spans = spans[:len(spans)-1]
			}
		}
	}
	return spans
}

// longest returns the longest match that ends at offset end of text, where the scan has reached the trie node at.
// A match is an existing mask, or a spelling of a secret that wanted accepts. If there is none, the returned
// span's form is nil.
func (x *index) longest(at nodeID, text string, end int, wanted func(*form) bool) span {
	for id := x.nodes[at].ending; id != 0; id = x.nodes[x.nodes[id].suffix].ending {
		start := end - int(x.nodes[id].depth)
		for _, f := range x.forms[id] {
			if f.kind == maskForm || wanted(f) && (f.kind != wordForm || isWholeWord(text, start, end)) {
				return span{start, end, f}
			}
		}
	}
	return span{}
}

func isWholeWord(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return !strings.ContainsFunc(string(before)+string(after), func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_'
	})
}

// merge appends s to spans, none of which may end after s. Spans that overlap become one, so that no part of
// either secret is left unmasked. The joined span is named after the secret that starts first.
func merge(spans []span, s span) []span {
	for len(spans) > 0 && spans[len(spans)-1].end > s.start {
		last := spans[len(spans)-1]
		if last.start < s.start {
			s.start, s.form = last.start, last.form
		}
		spans = spans[:len(spans)-1]
	}
	return append(spans, s)
}

// undecided returns the length of the longest suffix of text that could still become a form of a secret if more
// text followed.
func (x *index) undecided(text string) int {
	var at nodeID
	for _, b := range []byte(text) {
		at = x.step(at, b)
	}
	return int(x.nodes[at].depth)
}
