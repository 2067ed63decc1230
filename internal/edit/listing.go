package edit

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
)

// A listing is a package's entry in a composition.
//
// Encoding the file anew would lose its comments and layout, so the entry is
// spliced into the text. Finding the place is a guess that covers the usual
// layouts. The real parser then judges the result, and a wrong guess is never
// saved.
type listing struct {
	path           string // path is the composition file's path.
	source, prefix string
}

// addTo returns the text of the composition doc with the package listed last.
func (l *listing) addTo(doc string) (string, error) {
	before, err := composition.Parse(l.path, []byte(doc))
	if err != nil {
		return "", err
	}
	for _, guess := range l.guesses(doc) {
		after, err := composition.Parse(l.path, []byte(guess))
		if err == nil && l.isOnlyChange(before.Members(), after.Members()) {
			return guess, nil
		}
	}
	return "", errLayout
}

func (l *listing) isOnlyChange(before, after []composition.Member) bool {
	n := len(before)
	return len(after) == n+1 && after[n].Prefix == l.prefix &&
		slices.EqualFunc(before, after[:n], func(a, b composition.Member) bool { return reflect.DeepEqual(a, b) })
}

// packagesKey matches the key "packages:" in a composition, with the spaces and any YAML anchor after it.
var packagesKey = regexp.MustCompile(`(?m)(?:^|[{,\x{feff}])([ \t]*)["']?packages["']?[ \t]*:([ \t]*(?:&\S+[ \t]*)?)`)

// guesses returns edited versions of the composition doc, each of which may list the package correctly. The
// tidiest comes first.
func (l *listing) guesses(doc string) []string {
	eol := "\n"
	if strings.Contains(doc, "\r\n") {
		eol = "\r\n"
	}
	var guesses []string
	for _, at := range packagesKey.FindAllStringSubmatchIndex(doc, 16) {
		indent, colon, value := doc[at[2]:at[3]], at[4], at[1]
		// An empty "[]" becomes a block list only under an unquoted key at the top level. frockhost would accept
		// a block list in a JSON file too, but no other tool would.
		if bare := indent == "" && doc[at[3]] == 'p'; bare && strings.HasPrefix(doc[value:], "[]") {
			guesses = append(guesses, l.extendBlock(doc[:colon]+doc[value+len("[]"):], colon, indent, eol))
		}
		if rest := strings.TrimLeft(doc[value:], " \t\r\n"); strings.HasPrefix(rest, "[") {
			guesses = append(guesses, extendFlow(doc, len(doc)-len(rest), l.flow(), eol))
		} else {
			guesses = append(guesses, l.extendBlock(doc, value, indent, eol))
		}
	}
	doc = endLine(doc, eol) + "packages:"
	return append(guesses, l.extendBlock(doc, len(doc), "", eol))
}

// extendBlock adds an item to the block list that begins on the line after
// offset, under a key that is indented by indent.
func (l *listing) extendBlock(doc string, offset int, indent, eol string) string {
	doc = endLine(doc, eol)
	offset += strings.IndexByte(doc[offset:], '\n') + 1
	end, dash, found := offset, indent+"  ", false
scan:
	for line := range strings.Lines(doc[offset:]) {
		offset += len(line)
		content := strings.TrimSpace(line)
		depth := len(line) - len(strings.TrimLeft(line, " "))
		isItem := content == "-" || strings.HasPrefix(content, "- ")
		switch {
		case content == "":
		case strings.HasPrefix(content, "#"):
			if found && depth > len(dash) { // An indented comment belongs to the last item, so the new item goes after it.
				end = offset
			}
		case depth > len(indent) || isItem:
			if !found {
				dash, found = line[:depth], true
			}
			end = offset
		default:
			break scan
		}
	}
	source := l.source
	if !explicitPath.MatchString(source) {
		source = quote(source)
	}
	item := dash + "- source: " + source + eol
	if l.prefix != "" {
		item += dash + "  prefix: " + l.prefix + eol
	}
	return doc[:end] + item + doc[end:]
}

// flowToken matches one token of a list in brackets: a string, a comment, or any other character but a space.
var flowToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|\B#.*|\S`)

// extendFlow adds an item to the list or mapping whose opening bracket is at the offset open in doc.
func extendFlow(doc string, open int, item, eol string) string {
	depth, last := 0, open // last is the offset after the last item, comma or opening bracket.
	for _, at := range flowToken.FindAllStringIndex(doc[open:], -1) {
		switch doc[open+at[0]] {
		case '#':
			continue
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		if depth == 0 {
			break
		}
		last = open + at[1]
	}
	gap := " "
	if line := doc[strings.LastIndexByte(doc[:last], '\n')+1 : last]; strings.Contains(doc[open:last], "\n") {
		gap = eol + line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	}
	switch doc[last-1] {
	case '[', '{':
		gap = ""
	case ',':
	default:
		gap = "," + gap
	}
	return doc[:last] + gap + item + doc[last:]
}

// flow returns the package's entry on one line, in a form that is valid as both JSON and YAML.
func (l *listing) flow() string {
	entry := `{"source": ` + quote(l.source)
	if l.prefix != "" {
		entry += `, "prefix": ` + quote(l.prefix)
	}
	return entry + "}"
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // Encoding a string cannot fail.
	return string(quoted)
}

func endLine(doc, eol string) string {
	if strings.HasSuffix(doc, "\n") {
		return doc
	}
	return doc + eol
}
