package secret

import (
	"encoding/base64"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A form is one way in which a secret's value, or its mask, can be spelt.
type form struct {
	entry
	text string
	kind formKind
}

type formKind int

const (
	tokenForm formKind = iota // of a value that is not plain
	plainForm                 // of a plain value
	wordForm                  // of a plain value so short that it counts only as a whole word
	maskForm                  // of a mask
)

// formsOf returns the forms of an entry's mask and of its value.
func formsOf(e entry) []form {
	var forms []form
	add := func(kind formKind, texts ...string) {
		slices.Sort(texts)
		for _, text := range slices.Compact(texts) {
			forms = append(forms, form{e, text, kind})
		}
	}
	add(maskForm, MaskOf(e.name), url.QueryEscape(MaskOf(e.name)), url.PathEscape(MaskOf(e.name)))
	switch {
	case e.value == "":
	case utf8.RuneCountInString(e.value) < minDistinct:
		add(wordForm, e.value)
	case IsPlain(e.value):
		add(plainForm, encodings(e.value)...)
	default:
		distinct, ordinary := linesOf(e.value)
		add(tokenForm, slices.Concat(encodings(e.value), distinct)...)
		add(plainForm, ordinary...)
	}
	return forms
}

// encodings returns value as it is, and as servers and programs echo it.
func encodings(value string) []string {
	inJSON, _ := jsontext.AppendQuote(nil, value) // invalid UTF-8 is replaced, as any encoder would
	inGo, inQuery := strconv.Quote(value), url.QueryEscape(value)
	return slices.Concat([]string{
		value, string(inJSON[1 : len(inJSON)-1]), inGo[1 : len(inGo)-1], html.EscapeString(value),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(value),
		strings.ReplaceAll(strings.ReplaceAll(value, "\r\n", "\n"), "\n", "\r\n"), strings.ReplaceAll(value, "\r\n", "\n"),
	}, inBase64(base64.RawStdEncoding, value), inBase64(base64.RawURLEncoding, value))
}

// inBase64 returns value encoded on its own, and as a part of a longer text, such as the user:password
// of a Basic header. There it starts at one of three offsets within a group of bytes, and the
// characters at its two ends also depend on its neighbours, so they are left out.
func inBase64(encoding *base64.Encoding, value string) []string {
	const minLength = 8 // fewer characters would occur by chance in a large encoded file
	texts := []string{encoding.EncodeToString([]byte(value))}
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
		own := encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
		if len(own) >= minLength {
			texts = append(texts, own)
		}
	}
	return texts
}

const longPart, shortPart = 16, 8

var (
	// fieldLine matches a named value of JSON, YAML or a .env file. The = that pads base64 names nothing.
	fieldLine = regexp.MustCompile(`^(?:export )?"?([\w.-]+)(?:"\s*:|:\s|\s*=)\s*["']?([^=].*?)["']?,?$`)
	// secretField matches the names under which even a value of letters is taken for a secret.
	secretField = regexp.MustCompile(`(?i)(key|secret|token|pass(word|phrase)?|pwd)$`)
)

// linesOf returns the parts of a value that has several lines, since programs indent, filter and log text
// line by line. The distinct ones are secrets by themselves. The others could be a key file's syntax or
// its public settings, and are masked as plain values are. A PEM marker is neither.
func linesOf(value string) (distinct, ordinary []string) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		field := fieldLine.FindStringSubmatch(line)
		switch {
		case line == value || len(line) < minDistinct || strings.HasPrefix(line, "-----"):
		case field != nil && isSecretField(field[1], field[2]):
			within, _ := linesOf(strings.ReplaceAll(field[2], `\n`, "\n")) // a PEM key, in a JSON string
			distinct = slices.Concat(distinct, within, field[2:])
		case field == nil && (len(line) >= longPart || isTokenLike(line)):
			distinct = append(distinct, line)
		default:
			ordinary = append(ordinary, line)
		}
	}
	return distinct, ordinary
}

func isSecretField(name, value string) bool {
	isAddress := strings.Contains(value, "://") && !strings.ContainsAny(value, "@?")
	return secretField.MatchString(name) && !IsPlain(value) || len(value) >= longPart && isTokenLike(value) && !isAddress
}

func isTokenLike(text string) bool {
	return len(text) >= shortPart && !IsPlain(text) && strings.ContainsFunc(text, unicode.IsDigit) && !strings.Contains(text, " ")
}
